import job


def verdict(case):
    return job.covers(job.calls_of(case["trace"]), case["expected_tool_calls"])


if __name__ == "__main__":
    cases = job.load()
    job.confirm(cases, map(verdict, cases))
