"""What a turn's input says to a run that waits for an answer."""

import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from pytest_uaef.adapters import to_trace
from pytest_uaef.adapters.pauses import NOT_APPROVED, waiting_calls
from pytest_uaef.adapters.values import first
from pytest_uaef.agents.stubs.active import CaseStubs, declining
from pytest_uaef.models import as_text

_WORDS = "y|yes|approve|approved|accept|confirm"
_YES = (
    f"{_WORDS}|yeah|yep|ok|okay|sure|confirmed|accepted|agreed|absolutely|of course|true"
    "|i (?:approve|confirm|agree|accept)|go ahead|do it|proceed|please do"
)
_POLITE = (
    "please|thanks|thank you|and|it|that|this|with (?:it|that)|sounds good|looks good"
    "|that(?:'s| is) (?:right|correct|fine)"
)
_PHRASE = re.compile(rf"\b(?:(?P<yes>{_YES})|{_POLITE})\b")
# The last sentence, which is the only question.
_OPEN_QUESTION = re.compile(
    r"(?:[^?]*[.!]\s+)?(?:what|which|who|where|when|why|how|(?:please )?(?:enter|provide))\b"
    r"(?! (?:about|if|not)\b)[^.!?]*[.?]?"
)
_NO = re.compile(r"\W*(?:n|no|nope|never|stop|cancel|reject|deny|decline|do not|don.t)\b", re.I)
_ASKS_CONSENT = re.compile(
    r"approv|confirm|proceed|continu|allow|permi|authori|accept|reject|deci[ds]|\b(?:ok|okay|yes)\b"
)


def is_clear_yes(said: Any) -> bool:
    """Whether it agrees and says nothing else. Any other word may be a condition."""
    if not isinstance(said, str):
        return said is True
    text = " ".join(said.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
    agrees = any(match["yes"] for match in _PHRASE.finditer(text))
    return agrees and not _PHRASE.sub("", text).strip(" .,!;-")


def is_yes_or_no(said: str) -> bool:
    return is_clear_yes(said) or _NO.match(said) is not None


@dataclass(frozen=True)
class Decision:
    """One answer to everything that waits. `{"resume": value}` gives the framework's own value."""

    said: Any

    @property
    def is_given(self) -> bool:
        return isinstance(self.said, Mapping) and self.said.keys() == {"resume"}

    @property
    def given(self) -> Any:
        return self.said["resume"]

    @property
    def approves(self) -> bool:
        return is_clear_yes(self.given if self.is_given else self.said)

    @property
    def refusal(self) -> str:
        """What the model is told in place of the tool's result."""
        return f"{NOT_APPROVED} The user said: {as_text(self.said)}"

    def _informs(self, asked: Any) -> bool:
        """Whether it gives a fact that was asked for."""
        refuses = self.said is False or _NO.match(as_text(self.said))
        return _is_open_question(asked) and not refuses

    def value_for(self, asked: Any) -> Any:
        """What the user's own code gets from an interrupt that asked this."""
        if self.is_given:
            return self.given
        if isinstance(self.said, bool) or self._informs(asked):
            return self.said
        if not self.approves:
            return ""  # Any other text, even "no", would pass `if interrupt(...)`.
        word = self.said.strip(" .!").casefold()
        return word if re.fullmatch(_WORDS, word) else "yes"

    def enforced(
        self, agent: Any, paused: Sequence[Any], asked: Sequence[Any]
    ) -> AbstractContextManager[None]:
        """Without a yes, the calls that wait in the outputs `paused` cannot reach their tools."""
        if self.approves or self.is_given or all(map(self._informs, asked)):
            return nullcontext()
        from pytest_uaef.agents.stubs.installing import install_in

        install_in(agent, CaseStubs("", None))
        calls = [call for each in paused for call in waiting_calls(to_trace(each))]
        return declining(calls, self.refusal)


def _is_open_question(asked: Any) -> bool:
    """Whether it plainly asks for a fact. In doubt, it asks for consent."""
    if isinstance(asked, Mapping) and len(asked) == 1:
        asked = first(asked, "question", "query", "prompt")
    text = asked.strip().casefold() if isinstance(asked, str) else ""
    return bool(_OPEN_QUESTION.fullmatch(text)) and not _ASKS_CONSENT.search(text)
