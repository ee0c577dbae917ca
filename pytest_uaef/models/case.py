"""What an agent is asked, and what it should do."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from pytest_uaef.models.base import Model, digest
from pytest_uaef.models.stubs import ToolStubs, merged_stubs
from pytest_uaef.models.trace import ToolCall


class SimulatedUser(Model):
    """Who goes on with the conversation after the case's input. Text alone is its goal.

    `max_turns` counts all the user's messages, the case's own too.
    """

    goal: str = Field(pattern=r"\S")
    facts: dict[str, Any] | list[Any] | str | None = None
    persona: str | None = None
    max_turns: int = Field(10, ge=2)

    @model_validator(mode="before")
    @classmethod
    def _read_short_form(cls, data: Any) -> Any:
        return {"goal": data} if isinstance(data, str) else data


class Expectation(Model):
    """None means not stated. `expected_tool_calls=[]` means that nothing may be called."""

    expected_output: str | None = None
    expected_tool_calls: list[ToolCall] | None = None
    expected_arguments: dict[str, Any] | None = None
    context_documents: list[str] | None = None
    expected_state: dict[str, Any] | None = Field(None, min_length=1)
    simulated_user: SimulatedUser | None = None

    @field_validator("expected_tool_calls")
    @classmethod
    def _refuse_unreadable_arguments(cls, calls: list[ToolCall] | None) -> list[ToolCall] | None:
        for call in calls or ():
            if call.raw_arguments is not None:
                raise ValueError(f"the arguments of {call.name!r} must be a JSON object")
        return calls

    def _stated(self) -> dict[str, Any]:
        fields = self.__dict__
        return {name: fields[name] for name in _EXPECTED if fields[name] is not None}


_EXPECTED = tuple(Expectation.model_fields)
# These concern what follows the last turn, so no turn can state them.
AFTER_THE_TURNS = ("expected_state", "simulated_user")


def _check_turns(whole: Expectation, turns: Sequence[Expectation]) -> None:
    for number, turn in enumerate(turns, start=1):
        for name in turn._stated():
            if name in AFTER_THE_TURNS:
                raise ValueError(f"turn {number} has {name}, which only the whole case can have")
            if whole.simulated_user:
                raise ValueError(
                    f"turn {number} has {name}, but with a simulated_user the turns differ from "
                    "run to run, so only the whole case can have expectations"
                )
    if whole.simulated_user and whole.simulated_user.max_turns <= len(turns):
        raise ValueError(f"simulated_user.max_turns must be over the case's own {len(turns)} turns")


class GroundTruth(Expectation):
    """The expectation for a whole run and, in a conversation, for each turn.

    `tags` and `metadata` are the case's, for metrics to read. Changing them is no edit of the case.
    """

    tool_stubs: ToolStubs = None
    turns: list["GroundTruth"] = Field(default_factory=list)
    tags: list[str] = Field(default_factory=list)
    metadata: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _refuse_misplaced(self) -> Self:
        _check_turns(self, self.turns)
        return self

    @property
    def parts(self) -> list["GroundTruth"]:
        """That of the whole run, and then those of its turns."""
        return [self, *self.turns]

    @property
    def all_expected_calls(self) -> list[ToolCall] | None:
        """Those of the whole run, or of its turns if every turn states them."""
        if self.expected_tool_calls is not None:
            return self.expected_tool_calls
        if not self.turns or any(turn.expected_tool_calls is None for turn in self.turns):
            return None
        return [call for turn in self.turns for call in turn.expected_tool_calls or ()]

    @property
    def digest(self) -> str:
        turns = {"turns": [turn.digest for turn in self.turns]} if self.turns else {}
        stubs = {"tool_stubs": self.tool_stubs} if self.tool_stubs else {}
        return digest(self._stated() | turns | stubs)


class Case(Expectation):
    """One row of a dataset.

    With no `id`, it is a hash of the input, so inserting a row moves no other case. `trace` is a
    recorded run: native data, or the path of a file.
    """

    id: str = ""
    input: Any = None
    turns: list["Case"] = Field(default_factory=list)
    trace: Any = Field(None, repr=False)
    tool_stubs: ToolStubs = None
    tags: list[str] = Field(default_factory=list)
    metadata: dict[str, Any] = Field(default_factory=dict)

    @field_validator("id", mode="before")
    @classmethod
    def _allow_no_id(cls, value: Any) -> Any:
        return "" if value is None else value

    @model_validator(mode="after")
    def _name_by_input(self) -> Self:
        _check_turns(self, self.turns)
        if not self.id:
            self.id = self.input_id
        return self

    @model_validator(mode="after")
    def _take_stubs_of_turns(self) -> Self:
        if any(turn.tool_stubs for turn in self.turns):
            self.tool_stubs = merged_stubs([self.tool_stubs, *(t.tool_stubs for t in self.turns)])
            self.turns = [turn.model_copy(update={"tool_stubs": None}) for turn in self.turns]
        return self

    @property
    def input_id(self) -> str:
        """The id that the case has when it states none."""
        has_input = self.input is not None or self.turns
        return digest(self.inputs if has_input else self.trace, length=10)

    @property
    def inputs(self) -> list[Any]:
        """What the agent is sent, turn by turn."""
        return [turn.input for turn in self.turns] or [self.input]

    @property
    def ground_truth(self) -> GroundTruth:
        turns = [] if self.simulated_user else [turn.ground_truth for turn in self.turns]
        for turn in turns:
            turn.tags, turn.metadata = self.tags + turn.tags, self.metadata | turn.metadata
        stated = self._stated() | {"tool_stubs": self.tool_stubs}
        return GroundTruth(**stated, turns=turns, tags=self.tags, metadata=self.metadata)
