"""Evalsets and test files of Google's Agent Development Kit, in both generations."""

from typing import Any

from pytest_uaef.datasets.formats.record import Record

# ADK sends these to its client by itself, and leaves them out of its own scores.
_FRAMEWORK_CALLS = ("adk_request_confirmation", "adk_request_credential")
_ATTACHMENTS = frozenset({"inline_data", "inlineData", "file_data", "fileData"})

# The default of ADK's max_allowed_invocations, which its scenarios do not hold.
_MAX_TURNS = 20
# ADK's built-in personas, which a scenario names by id, in our words.
_PERSONAS = {
    "EXPERT": "Brisk and formal. You give details unasked, and correct the agent's mistakes.",
    "NOVICE": "Casual and patient. You give details only when asked, and never correct the agent.",
    "EVALUATOR": "Casual, and testing the agent. You give details unasked, and never correct it.",
}


class _Call(Record):
    name: str
    args: dict[str, Any] | None = None


class _Part(Record):
    text: str | None = None
    thought: bool | None = None
    function_call: _Call | None = None


class _Content(Record):
    parts: list[_Part] | None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts or () if part.text and not part.thought)


class _Event(Record):
    content: _Content | None = None


class _Steps(Record):
    tool_uses: list[_Call] | None = None
    invocation_events: list[_Event] | None = None

    @property
    def calls(self) -> list[dict[str, Any]]:
        contents = [event.content for event in self.invocation_events or () if event.content]
        parts = [part for content in contents for part in content.parts or ()]
        calls = self.tool_uses or [part.function_call for part in parts if part.function_call]
        return [{"name": c.name, "args": c.args} for c in calls if c.name not in _FRAMEWORK_CALLS]


class _Invocation(Record):
    user_content: _Content
    final_response: _Content | None = None
    intermediate_data: _Steps | None = None

    @property
    def cells(self) -> dict[str, Any]:
        asked = self.user_content
        is_text = asked.text and all(_ATTACHMENTS.isdisjoint(p.rest) for p in asked.parts or ())
        return self.rest | {
            "input": asked.text if is_text else asked.model_dump(exclude_none=True),
            "expected_output": self.final_response and self.final_response.text,
            "expected_tool_calls": self.intermediate_data and self.intermediate_data.calls,
        }


class _Behavior(Record):
    description: str = ""
    behavior_instructions: list[str] | None = None


class _Persona(Record):
    description: str = ""
    behaviors: list[_Behavior] | None = None

    @property
    def text(self) -> str:
        lines = [self.description]
        for each in self.behaviors or ():
            lines += [each.description, *(f"- {rule}" for rule in each.behavior_instructions or ())]
        return "\n".join(filter(None, lines))


class _Scenario(Record):
    starting_prompt: str
    conversation_plan: str
    user_persona: _Persona | str | None = None

    @property
    def cells(self) -> dict[str, Any]:
        persona = self.user_persona
        text = (
            persona.text if isinstance(persona, _Persona) else _PERSONAS.get(persona or "", persona)
        )
        user = {"goal": self.conversation_plan, "persona": text, "max_turns": _MAX_TURNS}
        return self.rest | {"input": self.starting_prompt, "simulated_user": user}


class _EvalCase(Record):
    eval_id: str
    conversation: list[_Invocation] | None = None
    conversation_scenario: _Scenario | None = None


def matches(cells: dict[str, Any]) -> bool:
    if "eval_id" in cells or "evalId" in cells:
        keys = ("conversation", "conversation_scenario", "conversationScenario")
        return any(isinstance(cells.get(key), list | dict) for key in keys)
    return are_scenarios([cells]) or ("name" in cells and _are_old_turns(cells.get("data")))


def are_scenarios(rows: Any) -> bool:
    """Whether these are the rows of a scenarios file, from which ADK makes eval cases."""
    return isinstance(rows, list) and any(
        isinstance(row, dict)
        and not row.keys().isdisjoint(("starting_prompt", "startingPrompt"))
        and not row.keys().isdisjoint(("conversation_plan", "conversationPlan"))
        for row in rows
    )


def to_rows(cells: dict[str, Any]) -> list[dict[str, Any]]:
    if are_scenarios([cells]):
        return [_Scenario.model_validate(cells).cells]
    if "data" in cells:
        renamed = {"name": "id", "data": "turns"}
        return [{renamed.get(key, key): value for key, value in cells.items()}]
    case = _EvalCase.model_validate(cells)
    row = case.rest | {"id": case.eval_id}
    if scenario := case.conversation_scenario:
        return [row | scenario.cells]
    return [row | {"turns": [turn.cells for turn in case.conversation or ()]}]


def is_old_test_file(name: str, rows: list[Any]) -> bool:
    """Such a file looks like a list of cases, but ADK plays it as one conversation."""
    return _are_old_turns(rows) and (
        name.endswith(".test.json") or any("expected_tool_use" in row for row in rows)
    )


def _are_old_turns(rows: Any) -> bool:
    return (
        isinstance(rows, list)
        and bool(rows)
        and all(isinstance(row, dict) and "query" in row for row in rows)
    )
