"""What production scoring costs: the host's wait, its exit, and the monitor's throughput.

    python benchmarks/online.py

Each host is a new process, so its first call is cold. The judge is scripted and never answers.
"""

import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

HOSTS, CALLS = 5, 200


def conversation(session, turns):
    messages = []
    for number in range(turns):
        sku = json.dumps({"sku": f"MUG-{number}"})
        call = {"id": "1", "type": "function", "function": {"name": "stock", "arguments": sku}}
        shelves = [{"shelf": f"A{n}", "left": 40 * n + number} for n in range(20)]
        messages += [
            {"role": "user", "content": f"How many MUG-{number} are left? Tell ann@example.com."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": json.dumps(shelves)},
            {"role": "assistant", "content": f"Shelf A3 holds {120 + number}. " * 10},
        ]
    return {
        "session_id": session,
        "model": "gpt-4o-mini",
        "usage": {"prompt_tokens": 900, "completion_tokens": 80},
        "tools": [{"name": "stock", "parameters": {"type": "object", "required": ["sku"]}}],
        "messages": messages,
    }


def host(turns, queue_size):
    from pytest_uaef import OnlineEvaluator, ScriptedJudge
    from pytest_uaef.metrics.selection import MetricResolver

    logging.disable()
    metrics = [*MetricResolver().select([]).metrics, "data_grounding", "answer_relevance"]
    judge = ScriptedJudge(lambda _: threading.Event().wait())
    online = OnlineEvaluator(metrics, judge=judge, on_result=print, queue_size=queue_size)
    times = []
    for number in range(CALLS):
        native = conversation(f"s{number}", turns)
        start = time.perf_counter()
        result = online.evaluate(native)
        times.append(1000 * (time.perf_counter() - start))
        assert result.scores["tool_success"].score == 1
    print(json.dumps([times, time.time()]))


def hosts(label, turns, queue_size):
    firsts, later, exits = [], [], []
    for _ in range(HOSTS):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, __file__, str(turns), str(queue_size)]
            done = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE)
            times, ended = json.loads(done.stdout)
            exits.append(time.time() - ended)
            assert len(list(Path(folder).glob(".uaef/dead-letters/*/*.json"))) == CALLS
        firsts.append(times[0])
        later += times[1:]
    print(
        f"{label}: first call {max(firsts):.1f} ms at worst, median {statistics.median(later):.1f}"
        f" ms, 99th percentile {statistics.quantiles(later, n=100)[-1]:.1f} ms, "
        f"exit {max(exits):.1f} s"
    )


def monitor(count, rate):
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "traces", "log.jsonl")
        log.parent.mkdir()
        log.write_text("".join(json.dumps(conversation(f"s{n}", 1)) + "\n" for n in range(count)))
        os.utime(log, (time.time() - 60,) * 2)
        program = "import sys; from pytest_uaef.cli import main; sys.exit(main())"
        command = [sys.executable, "-c", program, "monitor", "traces", "--once"]
        start = time.perf_counter()
        subprocess.run([*command, "--sample-rate", str(rate)], cwd=folder, check=True)
        print(
            f"monitor, {count:,} conversations at {rate:.0%}: {time.perf_counter() - start:.1f} s"
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        host(*map(int, sys.argv[1:]))
    else:
        hosts("1 turn", 1, 1000)
        hosts("20 turns", 20, 1000)
        hosts("20 turns, queue full", 20, 1)
        monitor(2000, 1)
        monitor(20_000, 0.01)
