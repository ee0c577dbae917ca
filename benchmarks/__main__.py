"""Times pytest-uaef beside plain pytest and its peers, and prints the figures as Markdown.

Run it from a checkout, on Linux or macOS. Each figure is the median over whole processes, start-up
included. A process that gives a wrong result gives no figure, and makes the exit status 1.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bench import Bench
from benchmarks.environments import PEERS, ROOT
from benchmarks.features import FEATURES, SIZES
from benchmarks.measuring import WrongOutcomeError
from benchmarks.printing import COSTS, cell, describe, table
from benchmarks.targets import TARGETS

RESULTS = {True: "met", False: "**missed**", None: ""}


def parse(argv):
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add, where = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    names = [*TARGETS, *FEATURES]
    add("--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    add("--scale", type=float, default=1, metavar="X", help="multiplies every size")
    add("--repeats", type=int, default=3, metavar="N", help="runs for each median (3)")
    add("--tau", type=Path, metavar="FILE", help="tau-bench's runs, in place of generated traces")
    home = ROOT / "build" / "environments"
    where("--peers", type=Path, default=home, metavar="DIR", help="where environments are kept")
    where("--no-peers", action="store_true", help="only us and plain pytest")
    where("--in-place", action="store_true", help="no peers and no install: use this environment")
    options = parser.parse_args(argv)
    if options.repeats < 1 or options.scale <= 0:
        parser.error("--repeats and --scale must be above 0")
    if options.tau and not options.tau.is_file():
        parser.error(f"--tau: there is no file {options.tau}")
    return options


def main(argv=None):
    options, targets, features, failed = parse(argv), [], [], False
    load, start = os.getloadavg()[0], time.perf_counter()
    with TemporaryDirectory(prefix="uaef-benchmark-") as work:
        bench = Bench(
            Path(work),
            home=None if options.in_place else options.peers.resolve(),
            peers=() if options.in_place or options.no_peers else tuple(PEERS),
            scale=options.scale,
            repeats=options.repeats,
            tau=options.tau,
        )
        for name in options.only:
            print(f"{time.perf_counter() - start:4.0f} s: {name}", file=sys.stderr)
            try:
                if name in TARGETS:
                    targets += [(*row[:-1], RESULTS[row.met]) for row in TARGETS[name](bench)]
                else:
                    features += [(*row, *map(cell, each)) for *row, each in FEATURES[name](bench)]
            except WrongOutcomeError as error:
                print(error, file=sys.stderr)
                targets.append((name, "", "", "", "**error**"))
                failed = True
            finally:
                bench.running.close()
    describe(bench, load, time.perf_counter() - start)
    table(["Work", "Ours", "Others", "Target", "Result"], targets)
    sizes = [f"{bench.size(full):,} cases: {COSTS}" for full in SIZES]
    table(["Part", "Feature", *sizes], features)
    behind = [(*key, cell(figure), figure.runs) for key, figure in bench.figures.items()]
    table(["Behind the targets", "Contender", COSTS, "Runs"], behind)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
