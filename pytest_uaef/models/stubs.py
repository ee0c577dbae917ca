"""What a tool answers in place of running."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from pytest_uaef.models.base import Model

_FORM = "{result: ...}, {error: ...}, or a list of these for successive calls"


class ToolStub(Model):
    """One answer of a stubbed tool: its `result`, or the text of its `error`."""

    result: Any = None
    error: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _refuse_both(self) -> Self:
        if self.result is not None and self.error is not None:
            raise ValueError("a stub has a result or an error, not both")
        return self


def _as_lists(stubs: Any) -> Any:
    if not isinstance(stubs, dict):
        return stubs
    lists = {name: s if isinstance(s, list | tuple) else [s] for name, s in stubs.items()}
    for name, answers in lists.items():
        if not answers or not all(map(_is_answer, answers)):
            raise ValueError(f"the stub of {name!r} must be {_FORM}")
    return lists or None


def _is_answer(answer: Any) -> bool:
    if not isinstance(answer, dict):
        return isinstance(answer, ToolStub)
    # A blank `error:` must not pass as a success.
    return answer.keys() <= ToolStub.model_fields.keys() and answer != {"error": None}


# By the tool's name, its answers to successive calls.
ToolStubs = Annotated[dict[str, list[ToolStub]] | None, BeforeValidator(_as_lists)]


def merged_stubs(parts: list[ToolStubs]) -> ToolStubs:
    """Stubs hold for a whole conversation, whichever of its turns states them."""
    merged: dict[str, list[ToolStub]] = {}
    for name, answers in (pair for part in parts for pair in (part or {}).items()):
        if merged.setdefault(name, answers) != answers:
            raise ValueError(
                f"the turns stub {name!r} in different ways. State it once, as a list for "
                "successive calls"
            )
    return merged or None
