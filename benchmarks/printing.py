"""Results as Markdown."""

import os
import platform
from pathlib import Path

COSTS = "CPU s / wall s / peak MiB"


def table(header, rows):
    if rows:
        lines = [header, ["---"] * len(header), *rows]
        print("", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n")


def cell(figure):
    return f"{figure.cpu:.2f} / {figure.wall:.2f} / {figure.memory:.0f}"


def describe(bench, load, elapsed):
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    print(
        f"- Machine: {next(models, platform.machine())}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()}; load {load:.1f} at the start\n"
        f"- Run: Python {platform.python_version()}, scale {bench.scale:g}, "
        f"{bench.tau.name if bench.tau else 'generated traces'}, {elapsed:.0f} s in all"
    )
    for name, environment in bench.environments.items():
        versions = environment.versions()
        shown = [name, "pytest-uaef", "pytest", "pytest-xdist"]
        print(f"- {name}:", ", ".join(f"{p} {versions[p]}" for p in shown if p in versions))
