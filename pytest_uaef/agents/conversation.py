"""Running a case turn by turn."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from functools import partial
from time import perf_counter
from typing import Any
from uuid import uuid4

from pytest_uaef._util.exits import exits_as_errors
from pytest_uaef._util.threads import in_own_context
from pytest_uaef.adapters import AdapterSpec, resolve_adapter, to_trace
from pytest_uaef.agents.base import Agent, Ask, Reply, Turn
from pytest_uaef.agents.stubs.cases import stubs_of
from pytest_uaef.agents.time_limit import TimeLimit
from pytest_uaef.agents.turns import Dialogue
from pytest_uaef.cassettes.current import ignore_in_requests, unrecorded, with_recorded_time
from pytest_uaef.errors import ConfigError, DatasetError, TraceError
from pytest_uaef.models import AgentTrace, Case
from pytest_uaef.models.trace import SIMULATION_END

__tracebackhide__ = True

_CLOCK_SKEW = timedelta(minutes=5)

History = list[dict[str, str]]
# Gives the user's next input, or None to stop.
User = Callable[[History], Any]
# Gives the state as plain data, for a session's id.
Snapshot = Callable[[str | None], dict[str, Any]]


def check_inputs(case: Case) -> None:
    if any(sent is None for sent in case.inputs):
        raise DatasetError(f"The case {case.id!r} has no input to send. Give it one, or a trace.")


@in_own_context
@exits_as_errors("agent")
def run_case(
    agent: Agent,
    case: Case,
    adapter: AdapterSpec = None,
    *,
    needs_calls: bool = False,
    user: User | None = None,
    snapshot: Snapshot | None = None,
    timeout: float | None = None,
) -> AgentTrace:
    """Hold one new conversation with the agent, and time each turn.

    A remote agent's failure ends the conversation, and gives a trace with `error` and all that came
    before. A Python agent's exception is raised. With `needs_calls`, calls that the replies do not
    show are fetched from the agent's host, if it keeps them. `timeout` is the seconds that
    a Python agent gets for each turn.

    `user` plays the case's simulated user. `snapshot` is taken before the conversation is closed.
    """
    check_inputs(case)
    if case.simulated_user and user is None:
        raise ConfigError(f"The case {case.id!r} has a simulated_user, and nobody to play it.")
    adapter = resolve_adapter(adapter)
    # A UUID meets every service's rules, such as AgentCore's 33 to 100 characters.
    session_id, since = str(uuid4()), datetime.now(UTC) - _CLOCK_SKEW
    ignore_in_requests(session_id)
    dialogue, limit = Dialogue(), TimeLimit(agent, timeout)
    with stubs_of(case, agent), limit.around(agent.conversation(session_id)) as ask:
        for number, sent in enumerate(_inputs(case, user, dialogue), start=1):
            turn = Turn(deepcopy(sent), session_id, number, dialogue.history)
            text = turn.text  # The agent may change what it is given.
            dialogue.add(text, limit.run(f"turn {number}", partial(_answer, ask, turn, adapter)))
            if dialogue.error is not None:
                break
        state = snapshot(session_id) if snapshot and dialogue.error is None else None
        # Before the session is stopped, which may end the agent before it has sent its spans.
        if needs_calls and dialogue.error is None and dialogue.lacks_calls:
            try:
                if recorded := agent.recorded(session_id, since, number):
                    dialogue.fill_from(recorded)
            except TraceError as error:
                dialogue.error = f"its reply shows no tool calls, so its spans are needed. {error}"
    dialogue.mark_simulated(len(case.inputs))
    trace = dialogue.trace()
    trace.final_state = trace.final_state if state is None else state
    if case.simulated_user and trace.error is None:
        end = "max_turns" if number == case.simulated_user.max_turns else "done"
        trace.metadata[SIMULATION_END] = end
    trace.error = trace.error and agent.without_secrets(trace.error)
    trace.session_id = trace.session_id or session_id
    return trace


def _inputs(case: Case, user: User | None, dialogue: Dialogue) -> Iterator[Any]:
    """The user is asked only while there is room for the agent's answer."""
    yield from case.inputs
    if case.simulated_user and user:
        for _ in range(len(case.inputs), case.simulated_user.max_turns):
            with unrecorded():
                sent = user(dialogue.history)
            if sent is None:
                return
            yield sent


def _answer(ask: Ask, turn: Turn, adapter: AdapterSpec) -> AgentTrace:
    started = perf_counter()
    output = ask(turn)
    reply = output if isinstance(output, Reply) else Reply(output, perf_counter() - started)
    if isinstance(output, AgentTrace) and output.latency is not None and output.turn_count <= 1:
        reply = reply._replace(latency=output.latency)
    reply = reply._replace(latency=with_recorded_time(reply.latency))
    if reply.error is None:
        return to_trace(reply.data, adapter).model_copy(update={"latency": reply.latency})
    try:
        arrived = AgentTrace() if reply.data is None else to_trace(reply.data, adapter)
    except Exception:  # No adapter has to read half a reply, and the failure matters more.
        arrived = AgentTrace()
    errors = "; ".join(filter(None, [reply.error, arrived.error]))
    return arrived.model_copy(update={"latency": reply.latency, "error": errors})
