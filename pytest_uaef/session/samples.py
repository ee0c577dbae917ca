"""Each case of a dataset gets its traces: from files, from its own row, or from a live agent."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pytest_uaef._util.async_bridge import in_background
from pytest_uaef._util.text import join_truncated, pluralize
from pytest_uaef._util.threads import Pool
from pytest_uaef.adapters import AdapterSpec, load_traces
from pytest_uaef.agents import Agent, run_case
from pytest_uaef.errors import DatasetError, SimulatorError, TraceError, describe_exception
from pytest_uaef.judge import Judge
from pytest_uaef.models import AgentTrace, Case, as_text
from pytest_uaef.models.trace import SIMULATED, SIMULATION_END
from pytest_uaef.models.trial import Source
from pytest_uaef.scoring.inputs import Truth, inputs_of, recorded_trace
from pytest_uaef.scoring.scorer import Scorer
from pytest_uaef.simulation.user import user_for
from pytest_uaef.store.case_ids import CaseRef
from pytest_uaef.store.redaction import RunRedactor

Progress = Callable[[int, int], object]


class RecordedTrace(NamedTuple):
    """`name` tells it from the others. `stem` is its file's, or its id, and may name its case."""

    name: str
    stem: str
    trace: AgentTrace


class Sample(NamedTuple):
    """One trace to score, or a framework's own output. Samples of one `case_id` are repeats."""

    case_id: str
    trace: Any
    truth: Truth
    source: Source = "test"

    @property
    def tags(self) -> list[str]:
        return self.truth.tags if isinstance(self.truth, Case) else []


def read_traces(files: Sequence[Path], name: str, adapter: AdapterSpec) -> Iterator[RecordedTrace]:
    """The traces of files that are read together, and go by the file name `name`."""
    folder, file = os.path.split(name)
    stem = Path(file.removesuffix(".gz")).stem
    name, traces = f"{folder}/{stem}" if folder else stem, load_traces(*files, adapter=adapter)
    for number, trace in enumerate(traces, start=1):
        yield RecordedTrace(name if len(traces) == 1 else f"{name}-{number}", stem, trace)


def match_traces_to_cases(
    recorded: Sequence[RecordedTrace], cases: Sequence[Case], dataset: object, adapter: AdapterSpec
) -> list[Sample]:
    """A trace goes to the case that its file is named after, or else to the one with its input.

    A case with none falls back on its own `trace`. With no cases, each trace stands alone.
    """
    if not cases:
        return [Sample(name, trace, None) for name, _, trace in recorded]
    by_id = {case.id: [case] for case in cases}
    by_input = defaultdict(list)
    for case in cases:
        by_input[tuple(as_text(sent).strip() for sent in case.inputs)].append(case)
    traces = defaultdict(list)
    for name, stem, trace in recorded:
        own = (m for m in trace.messages if m.role == "user" and not m.metadata.get(SIMULATED))
        asked = tuple(message.content.strip() for message in own)
        matches = by_id.get(stem) or by_input.get(asked, [])
        if len(matches) != 1:
            raise DatasetError(
                f"The trace {name} cannot be paired with {dataset}: no case has the id "
                f"{stem!r}, and {len(matches)} have its input. Name the file after its case."
            )
        traces[matches[0].id].append(trace)
    return [
        Sample(case.id, trace, case)
        for case in cases
        for trace in traces[case.id] or _own_trace(case, adapter)
    ]


def _own_trace(case: Case, adapter: AdapterSpec) -> list[AgentTrace]:
    try:
        return [] if case.trace is None else [recorded_trace(case, adapter)]
    except TraceError as error:
        raise TraceError(f"The case {case.id!r}: {error}") from None


def describe_untraced(
    cases: Sequence[Case], samples: Sequence[Sample], redactor: RunRedactor
) -> str | None:
    """Name the cases that got no trace, if there are any.

    A case goes by its place in the dataset if its id is a hash, or holds personal data.
    """
    covered, left = {each.case_id for each in samples}, []
    for place, case in enumerate(cases, start=1):
        if case.id not in covered:
            ref = CaseRef(case.id, inputs_of(case), case)
            stored = redactor.case_id(ref, redactor.case_ids([ref]), [])
            left.append(case.id if stored == case.id and not ref.find_hash() else f"no. {place}")
    if left:
        return f"no trace for {pluralize(len(left), 'case')} of the dataset: {join_truncated(left)}"
    return None


def run_agent(
    agent: Agent,
    cases: Sequence[Case],
    adapter: AdapterSpec,
    scorer: Scorer,
    progress: Progress,
    stopping: Callable[[], bool],
    judge: Judge,
) -> list[Sample]:
    """Ask the agent every case, `repeat` times, as many at once as the settings allow.

    A case that goes wrong gives a trace with an error. Once it is `stopping` no case is begun,
    and those under way run to their end. The `judge` plays simulated users.
    """

    def answer(case: Case, repeat: int) -> list[Sample]:
        if stopping():
            return []
        try:
            needs_calls = scorer.needs_calls(case.ground_truth)
            seconds, user = scorer.settings.agent_timeout, user_for(case, judge, repeat)
            run = partial(run_case, needs_calls=needs_calls, user=user, timeout=seconds)
            trace = in_background(partial(run, agent, case, adapter))
        except SimulatorError as error:
            trace = AgentTrace(error=str(error), metadata={SIMULATION_END: "error"})
        except Exception as error:  # The other answers are paid for, and must not be lost.
            trace = AgentTrace(error=agent.without_secrets(describe_exception(error)))
        return [Sample(case.id, trace, case, "agent")]

    pool, samples = Pool(scorer.settings.concurrency), []
    trials = [(case, n) for case in cases for n in range(scorer.settings.repeat or 1)]
    progress(0, len(trials))
    for future in [pool.submit(partial(answer, *trial)) for trial in trials]:
        samples += future.result()
        progress(len(samples), len(trials))
    return samples
