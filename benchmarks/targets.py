"""Our speed targets. Each function measures some, beside the peers, and yields their rows."""

from math import ceil
from typing import NamedTuple

from benchmarks import servers
from benchmarks.contenders.job import CAP, RUBRICS
from benchmarks.environments import TEST_EACH_CASE
from benchmarks.measuring import WrongOutcomeError, passed

NEEDS_PEERS = "needs the peers"


class Row(NamedTuple):
    """`met` is None if there is nothing to hold the figure to."""

    work: str
    ours: str
    others: str
    target: str
    met: bool | None


def seconds(value):
    return f"{value:.2f} s"


def milliseconds(value):
    return f"{value * 1000:.0f} ms"


def as_list(values, unit=seconds):
    return ", ".join(f"{name} {unit(value)}" for name, value in values.items())


def held(work, ours, others, limit, rule="", unit=seconds):
    """The row of a figure that may be at most `limit`."""
    if limit is None:
        return Row(work, unit(ours), others, NEEDS_PEERS, None)
    target = f"at most {unit(limit)}" + (f" ({rule})" if rule else "")
    return Row(work, unit(ours), others, target, ours <= limit)


def half_the_best(work, ours, peers, also=""):
    best = min(peers, key=peers.get, default=None)
    others = "; ".join(filter(None, [as_list(peers), also]))
    return held(work, ours, others, best and peers[best] / 2, f"half of {best}")


def peer_jobs(bench, command, expect, variables=None, among=None, **options):
    """deepeval is the slowest to start, so it runs once."""
    return {
        peer: bench.job(
            peer, command, expect, variables, runs=1 if peer == "deepeval" else None, **options
        )
        for peer in bench.peers
        if among is None or peer in among
    }


def stored_tests(bench, size, contender="uaef", flags="", brief=False, **options):
    def check():
        files = list(bench.project(contender).glob(".uaef/runs/*/scores.jsonl"))
        if [len(file.read_bytes().splitlines()) for file in files] != [size]:
            raise WrongOutcomeError(f"It did not store one run of {size} cases.")

    command, cases = f"pytest tests.py {flags}", bench.cases(size, brief)
    return bench.job(contender, command, passed(size), cases, check=check, **options)


def idle(bench):
    command, many = "pytest unrelated.py", bench.repeats**3
    # The difference is small beside the noise of a start-up, so these run more often.
    jobs = {name: bench.job(name, command, passed(1), runs=many) for name in ("plain", "uaef")}
    # The price list depends on anyio, whose own plugin then loads in every session.
    jobs["alone"] = bench.job("uaef", f"{command} -p no:anyio", passed(1), runs=many)
    figures = bench.race("unrelated test", jobs | peer_jobs(bench, command, passed(1)))
    plain = figures.pop("plain").cpu
    added = {name: figure.cpu - plain for name, figure in figures.items()}
    work = f"A suite that does not use us: CPU added to plain pytest's {seconds(plain)}"
    ours, alone = added.pop("uaef"), added.pop("alone")
    yield held(work, ours, as_list(added, milliseconds), 0.02, unit=milliseconds)
    yield held("The same with `-p no:anyio`", alone, "", 0.02, unit=milliseconds)


def tests(bench):
    size = bench.size(2000)
    command, expect, cases = "pytest tests.py", passed(size), bench.cases(size)
    jobs = {
        "plain": bench.job("plain", command, expect, cases),
        "not stored": bench.job("uaef", f"{command} --uaef-store=none", expect, cases),
        "redacted and stored": stored_tests(bench, size),
        **peer_jobs(bench, command, expect, cases, among=TEST_EACH_CASE),
    }
    figures = bench.race(f"{size:,} tests", jobs)
    plain = figures.pop("plain").cpu
    added = {name: figure.cpu - plain for name, figure in figures.items()}
    peers = {name: value for name, value in added.items() if name in bench.peers}
    for name, share, rule in [
        ("not stored", 0.5, "half of agentevals"),
        ("redacted and stored", 1, "agentevals"),
    ]:
        work = f"{size:,} traces as tests, {name}: CPU added to plain pytest's {seconds(plain)}"
        limit = peers["agentevals"] * share if peers else None
        yield held(work, added[name], as_list(peers), limit, rule)


def batch(bench):
    size = bench.size(2000)
    given = "python batch.py", passed(size), bench.cases(size)
    jobs = {name: bench.job(name, *given) for name in ("plain", "uaef")} | peer_jobs(bench, *given)
    cpu = {name: figure.cpu for name, figure in bench.race(f"batch of {size:,}", jobs).items()}
    ours, plain = cpu.pop("uaef"), f"with no library {seconds(cpu.pop('plain'))}"
    yield half_the_best(f"{size:,} traces through `batch_evaluate`: CPU", ours, cpu, plain)


def waiting(requests):
    return ceil(requests / CAP) * servers.DELAY


def judged(bench):
    size = bench.size(50)
    command, requests = "pytest judged.py", size * len(RUBRICS)
    with servers.started() as judges:
        jobs = {}
        for api in ("converse", "openai"):
            given = command, passed(size), bench.cases(size) | judges.variables[api]
            jobs[api] = bench.job("uaef", *given, check=judges.expecting(requests))
            jobs[f"{api} rerun"] = bench.job("uaef", *given, check=judges.expecting(0), clears=())
        variables = bench.cases(size) | judges.variables["openai"]
        jobs |= peer_jobs(bench, command, passed(1), variables, check=judges.expecting(requests))
        wall = {name: figure.wall for name, figure in bench.race(f"{size} judged", jobs).items()}
    work, wait = f"{size} cases, {len(RUBRICS)} judged metrics", waiting(requests)
    peers = {name: wall[name] - wait for name in bench.peers}
    beyond = f"{work}, OpenAI: time beyond the {seconds(wait)} of waiting"
    yield half_the_best(beyond, wall["openai"] - wait, peers)
    for api, name in [("converse", "Converse"), ("openai", "OpenAI")]:
        sent = f"{requests} requests; a rerun sends 0 and takes {seconds(wall[f'{api} rerun'])}"
        row = held(f"{work}, {name}: time in all", wall[api], "", wait + 1.4, "waiting + 1.4 s")
        yield row._replace(ours=f"{row.ours} ({sent})")


def agent(bench):
    size = bench.size(200)
    with servers.started() as server:
        variables = bench.cases(size, brief=True) | server.variables["agent"]
        check = server.expecting(size)
        job = bench.job("uaef", "pytest live.py", passed(size), variables, check=check)
        wall = bench.race(f"{size} live cases", {"uaef": job})["uaef"].wall
    work = f"{size} cases against an HTTP agent, `ahead=True`: time"
    yield held(work, wall, "", waiting(size) + 1.5, "waiting + 1.5 s")


def cassettes(bench):
    size = bench.size(200)
    with servers.started() as server:
        for sdk, contender in [("boto3", "uaef"), ("openai SDK", "uaef-openai")]:
            variables = bench.cases(size, brief=True) | server.variables[sdk]
            jobs = {
                mode: bench.job(
                    contender,
                    f"pytest cassettes.py --uaef-cassettes={mode}",
                    passed(size),
                    variables,
                    check=server.expecting(0 if mode == "only" else size),
                    clears=(".uaef/runs",),
                    runs=None if mode == "only" else 1,
                )
                for mode in ("refresh", "off", "only")
            }
            jobs.pop("refresh").run()
            live, played = (each.wall for each in bench.race(f"cassettes: {sdk}", jobs).values())
            work = f"{size} cases played back from cassettes, {sdk}: time"
            others = f"live, one at a time, {seconds(live)}"
            row = held(work, played, others, live / 20, "20 times faster")
            yield row._replace(ours=f"{row.ours} ({live / played:.1f} times faster)")


def xdist(bench):
    size = bench.size(200)
    works = [
        (f"{len(RUBRICS)} judged metrics", "judged.py", "openai", size * len(RUBRICS)),
        ("`ahead=True`, an agent that takes 1 s", "live.py", "slow agent", size),
    ]
    with servers.started() as server:
        for work, file, api, requests in works:
            variables = bench.cases(size, brief=file == "live.py") | server.variables[api]
            given = {"variables": variables, "check": server.expecting(requests)}
            jobs = {
                flag: bench.job("uaef-xdist", f"pytest {file} {flag}", passed(size), **given)
                for flag in ("-n0", "-n2", "-n4")
            }
            wall = {flag: each.wall for flag, each in bench.race(f"xdist: {work}", jobs).items()}
            alone = wall.pop("-n0")
            for flag, time in wall.items():
                rule = f"1.25 times one process's {seconds(alone)}"
                yield held(f"{size} cases, {work}, `{flag}`: time", time, "", 1.25 * alone, rule)


def growth(bench):
    few = bench.size(2000)
    jobs = {
        f"{size:,} tests": stored_tests(bench, size, runs=runs)
        for size, runs in [(few, None), (few * 10, 1)]
    }
    small, large = bench.race("growth", jobs).values()
    work = f"{few * 10:,} cases, stored: time"
    yield held(work, large.wall, "", small.wall * 11, f"11 times that of {few:,}")


def memory(bench):
    size, flags = bench.size(2000) * 10, "-n2 -p own_memory"
    jobs = {
        name: stored_tests(bench, size, "uaef-xdist", flags, brief, runs=1)
        for name, brief in [("small traces", True), ("full traces", False)]
    }
    small, large = bench.race(f"{size:,} tests, -n2 (the controller's memory)", jobs).values()
    work = f"{size:,} cases, `-n2`: the controller's peak memory"
    rule = f"a tenth over its {small.memory:.0f} MiB with one-turn traces"
    yield held(work, large.memory, "", small.memory * 1.1, rule, "{:.0f} MiB".format)


def over_runs(bench, runs, cases, command, expect, **options):
    """The time of a command in a project that has that many stored runs."""
    label = f"-{runs}-runs"
    bench.job("uaef", f"python make_runs.py {runs} {cases}", f"{runs} stored", label=label).run()
    job = bench.job("uaef", command, expect, label=label, clears=(), **options)
    return bench.race(command, {"uaef": job})["uaef"].wall


def compare(bench):
    size = bench.size(20_000)
    wall = over_runs(bench, 2, size, "uaef compare run-1 run-2", "quality_0.*severe", status=1)
    yield held(f"`uaef compare`, {size:,} cases and 10 metrics: time", wall, "", 3)


def command(bench):
    job = bench.job("uaef", "uaef --help", "usage: uaef")
    yield held("`uaef --help`: time", bench.race(job.command, {"uaef": job})["uaef"].wall, "", 0.3)
    size = bench.size(1000)
    wall = over_runs(bench, size, 5, "uaef runs", rf"run-{size}\b")
    yield held(f"`uaef runs` over {size:,} runs: time", wall, "", 1)


def install(bench):
    if bench.home:
        counts = {name: len(bench.environment(name).versions()) for name in ("uaef", *bench.peers)}
        work = "Packages in a default install, with pytest (the peers' with an OpenAI client)"
        yield held(work, counts.pop("uaef"), as_list(counts, str), 35, unit=str)


TARGETS = {
    target.__name__: target
    for target in (
        idle,
        tests,
        batch,
        judged,
        agent,
        cassettes,
        xdist,
        growth,
        memory,
        compare,
        command,
        install,
    )
}
