"""Accuracy and speed of screening and redaction.

    python -m benchmarks.privacy FOLDER

FOLDER holds `pii-labelled.jsonl` (from microsoft/presidio-research: `text` and `spans` on each
line) and `tau-bench-gpt-4o-airline.json.gz` (from sierra-research/tau-bench).
"""

import argparse
import json
import re
import statistics
from collections import Counter
from pathlib import Path

from benchmarks.measuring import seconds_for
from benchmarks.tau_bench import read_runs, truth_of
from pytest_uaef.adapters import to_trace
from pytest_uaef.models import to_plain
from pytest_uaef.privacy import Redactor, find_pii

KINDS = {
    "EMAIL_ADDRESS": "email",
    "PHONE_NUMBER": "phone",
    "CREDIT_CARD": "credit_card",
    "US_SSN": "ssn",
    "IBAN_CODE": "iban",
    "IP_ADDRESS": "ip_address",
}
HOSTILE = ["a", "1", "1 ", "a@", "\\", "dob ", 'password="', "key=a,", "::", "eyJa-", "1234567, "]
HOSTILE += ["value=", "</", "-p ", "name:", "last_name: Li ", "\x1b[0m", '["pin", "']


def accuracy(path):
    """A label is recalled when a finding of its kind covers all of it."""
    labelled, recalled, found, right = Counter(), Counter(), Counter(), Counter()
    for line in path.read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        findings = find_pii(row["text"])
        truth = [
            (KINDS.get(span["entity_type"]), span["start_position"], span["end_position"])
            for span in row["spans"]
        ]
        # The set labels birth dates as dates.
        dates = {s["start_position"] for s in row["spans"] if s["entity_type"] == "DATE_TIME"}
        for kind, start, end in truth:
            labelled[kind] += 1
            recalled[kind] += any(
                f.kind == kind and f.start <= start < end <= f.end for f in findings
            )
        for finding in findings:
            found[finding.kind] += 1
            right[finding.kind] += (
                finding.kind == "date_of_birth" and finding.start in dates
            ) or any(
                k == finding.kind and s < finding.end and finding.start < e for k, s, e in truth
            )
    for kind in dict.fromkeys([*KINDS.values(), *found]):
        recall = f"{recalled[kind]}/{labelled[kind]}"
        print(f"{kind:14} recall {recall:7} precision {right[kind]}/{found[kind]}")
    print(f"precision {right.total() / found.total():.3f} ({right.total()}/{found.total()})")


def tau_results(path):
    return [
        {"trace": to_plain(to_trace(run["traj"])), "ground_truth": to_plain(truth_of(run))}
        for run in read_runs(path)
    ]


def redact(result):
    return Redactor().redact(result)


def timed(value):
    """The milliseconds that it takes to redact."""
    return seconds_for(redact, value) * 1000


def redaction(results):
    print(f"first result, with the patterns' compilation: {timed(results[0]):.1f} ms")
    times = [timed(result) for result in results[1:]]
    size = statistics.mean(len(json.dumps(result)) for result in results) / 1000
    print(f"{size:.0f} KB a result: mean {statistics.mean(times):.2f} ms, most {max(times):.2f} ms")
    private = re.compile(r'[\w.]+@example\.com|(?<=dob": ")[\d-]+')
    values = set(private.findall(json.dumps(results).replace("\\", "")))
    redacted = json.dumps([redact(result) for result in results])
    print(
        f"{sum(value in redacted for value in values)} of {len(values)} emails and birth dates left"
    )
    people = re.compile(r'(?:st_name|address[12])": "([^"]+)')
    left = [
        bool(re.search(rf"\b{re.escape(value)}\b", stored))
        for result in results
        for stored in [json.dumps(redact(result))]
        for value in set(people.findall(json.dumps(result).replace("\\", "")))
    ]
    print(f"{sum(left)} of {len(left)} names and address lines left in their result")


def repeated_prompt(results):
    prompt = results[0]["trace"]["messages"][0]["content"]
    anew = statistics.median(timed([f"{prompt} {number}", "Hi"]) for number in range(200))
    again = statistics.median(timed([prompt, f"Hi {number}"]) for number in range(200))
    print(f"a prompt of {len(prompt) / 1000:.0f} KB: {anew:.3f} ms when new, then {again:.3f} ms")


def scaling():
    print("text repeated    100 KB     1 MB")
    for unit in HOSTILE:
        small, large = (timed(unit * (size // len(unit))) for size in (10**5, 10**6))
        print(f"{unit!r:14} {small:6.1f} ms {large:6.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    results = tau_results(folder / "tau-bench-gpt-4o-airline.json.gz")
    redaction(results)
    repeated_prompt(results)
    accuracy(folder / "pii-labelled.jsonl")
    scaling()
