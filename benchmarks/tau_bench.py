"""Reading and scoring tau-bench's airline runs (Sierra, MIT licence), kept outside this project."""

import argparse
import gzip
import json
from pathlib import Path

from pytest_uaef import GroundTruth, batch_evaluate, metric, to_trace, tool_trajectory

ERROR_PATTERN = "^Error"
READ_ONLY = ["get_*", "search_*", "list_*", "calculate", "think", "transfer_to_human_agents"]

state_changes = tool_trajectory(ignore=READ_ONLY)


@metric(dimension="outcome")
def reward(trace):
    """The benchmark's own verdict on the run."""
    return trace.metadata["reward"]


ALL_SIX = [
    reward,
    state_changes,
    "tool_selection_accuracy",
    "tool_sequence_correctness",
    "parameter_quality",
    "tool_success",
]
METRICS = ALL_SIX[:5]


def parser(description):
    found = argparse.ArgumentParser(description=description.splitlines()[0])
    found.add_argument("data", help="tau-bench's gpt-4o-airline.json, gzipped or not")
    return found


def read_runs(path):
    with (gzip.open if Path(path).suffix == ".gz" else open)(path, "rb") as file:
        return json.load(file)


def trace_of(run):
    return to_trace({"messages": run["traj"], "metadata": {"reward": run["reward"]}})


def expected_calls(run):
    return [{"name": a["name"], "arguments": a["kwargs"]} for a in run["info"]["task"]["actions"]]


def truth_of(run):
    return GroundTruth(expected_tool_calls=expected_calls(run))


def score(runs, metrics):
    return batch_evaluate(
        map(trace_of, runs),
        map(truth_of, runs),
        ids=[run["task_id"] for run in runs],
        metrics=metrics,
        tool_error_pattern=ERROR_PATTERN,
    )


def damaged(run, tool, argument=None):
    """The run without the tool's calls and their results or, given an argument, with it wrong."""
    messages, dropped = [], False
    for message in json.loads(json.dumps(run["traj"])):
        calls = [c["function"] for c in message.get("tool_calls") or ()]
        calls = [call for call in calls if call["name"] == tool]
        for call in calls if argument else ():
            call["arguments"] = json.dumps(json.loads(call["arguments"]) | {argument: "wrong"})
        dropped = dropped if message["role"] == "tool" else bool(calls) and not argument
        messages += [] if dropped else [message]
    return run | {"traj": messages}


def by_trial(runs):
    return [[run for run in runs if run["trial"] == trial] for trial in range(4)]
