"""What an agent is made of, as far as a run records it."""

from operator import attrgetter
from typing import Any

from pydantic import Field

from pytest_uaef.models.base import Model

_DESIGN_TEXTS = ("framework", "model", "system_prompt")
_texts_of = attrgetter(*_DESIGN_TEXTS)


class AgentDesign(Model):
    framework: str | None = None
    model: str | None = None
    tools: list[str] = Field(default_factory=list)
    system_prompt: str | None = None
    parameters: dict[str, Any] = Field(default_factory=dict)

    def merged(self, other: "AgentDesign") -> "AgentDesign":
        """Both in one, the same whichever came first."""
        same_texts = _texts_of(self) == _texts_of(other)
        if same_texts and {*other.tools} <= {*self.tools} and not other.parameters:
            return self
        texts = {
            name: min(filter(None, (getattr(self, name), getattr(other, name))), default=None)
            for name in _DESIGN_TEXTS
        }
        pairs = sorted([*self.parameters.items(), *other.parameters.items()], key=repr)
        tools = sorted({*self.tools, *other.tools})
        return AgentDesign(tools=tools, parameters=dict(pairs), **texts)
