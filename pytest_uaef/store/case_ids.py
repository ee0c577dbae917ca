"""The id under which a case is stored. It never depends on a redacted value.

`REDACTED` stands for each such value in a stated id. An id that was hashed from an input is hashed
again from the redacted input. Cases that are then alike are numbered in the dataset's order, as in
`REDACTED~2`, so the number is the same whichever of them run.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pytest_uaef.models import digest, to_plain
from pytest_uaef.privacy import PLACEHOLDER
from pytest_uaef.privacy.ids import FORMAT_1_HASH, REDACTED
from pytest_uaef.privacy.wildcards import WILDCARD, as_pattern, could_be_equal

# `Case.input_id`, and what a dataset adds for cases that share an input.
_INPUT_HASH = re.compile(r"(?<![^-])([0-9a-f]{10})(-[0-9a-f]{8})?(?![^-])")
_MARK = re.compile(rf"{REDACTED}(?:\.[0-9a-f]{{8}})?|{FORMAT_1_HASH.pattern}")
_NUMBER = re.compile(r"~(?:old)?\d+$")


class CaseRef(NamedTuple):
    """A case in real text. `inputs` is as in `EvaluationResult`."""

    id: str
    inputs: list[Any] | None

    def find_hash(self) -> re.Match[str] | None:
        """Find the part of the id that we hashed from the input or, with none, from the trace."""
        unknown = self.inputs is None or self.inputs == [None]
        hashes = _INPUT_HASH.finditer(self.id)
        return next((h for h in hashes if unknown or h[1] == digest(self.inputs, length=10)), None)


class Redactions(NamedTuple):
    """What was stored of a case.

    `inputs` are redacted, `anything` says whether any value of its results was replaced, and
    `text` redacts other text by what those results revealed.
    """

    inputs: Any
    anything: bool
    text: Callable[[str], str]


class CaseIds:
    """Gives the stored ids of one test's cases. `cases` are all of them, in the dataset's order."""

    def __init__(self, cases: Sequence[CaseRef], redact_id: Callable[[str], str]) -> None:
        self.cases, self._redact_id = cases, redact_id

    @cached_property
    def positions(self) -> dict[str, int]:
        return {case.id: position for position, case in enumerate(self.cases)}

    def stored_id(self, case: CaseRef, seen: Redactions) -> str:
        hashed = case.find_hash()
        inputs = as_pattern(seen.inputs) if hashed else ""
        # A second hash, or one of a trace, may depend on any value in the result.
        of_input_alone = hashed and not hashed[2] and case.inputs not in (None, [None])
        if hashed and (WILDCARD in inputs or (seen.anything and not of_input_alone)):
            stem = case.id.replace(hashed[0], f"{REDACTED}.{digest(inputs, length=8)}")
            pattern = case.id.replace(hashed[0], inputs if of_input_alone else WILDCARD)
            return numbered(self._redact_id(stem), self._count_fitting(case, pattern))
        stem = self._redact_id(case.id)
        # A value that only the trace labels, such as a PIN, may stand in the id too.
        if seen.anything and (shown := seen.text(stem)) != stem:
            number = self._count_fitting(case, as_pattern(shown))
            return numbered(PLACEHOLDER.sub(REDACTED, shown), number)
        return stem if stem == case.id else numbered(stem, self._numbers.get(case.id, 1))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        seen: Counter[str] = Counter()
        numbers = {}
        for case in self.cases:
            seen[stem := self._redact_id(case.id)] += 1
            numbers[case.id] = seen[stem]
        return numbers

    @cached_property
    def _texts(self) -> list[str]:
        def text_of(case: CaseRef) -> str:
            if (hashed := case.find_hash()) and case.inputs not in (None, [None]):
                return case.id.replace(hashed[0], as_pattern(to_plain(case.inputs)))
            return as_pattern(self._redact_id(case.id))

        return list(map(text_of, self.cases))

    def _count_fitting(self, case: CaseRef, pattern: str) -> int:
        """Count the case, and those before it that redaction could make the same."""
        longest = max(pattern.split(WILDCARD), key=len)
        earlier = [
            text for text in self._texts[: self.positions.get(case.id, 0)] if longest in text
        ]
        return 1 + sum(could_be_equal(pattern, text) for text in earlier)


def numbered(stem: str, number: int) -> str:
    return stem if number == 1 else f"{stem}~{number}"


def is_redacted(stored_id: str) -> bool:
    return _MARK.search(stored_id) is not None


def without_number(stored_id: str) -> str:
    return _NUMBER.sub("", stored_id) if is_redacted(stored_id) else stored_id


def id_pattern(stored_id: str) -> str:
    """Give the id with a wildcard for whatever redaction took out of it."""
    return _MARK.sub(WILDCARD, without_number(stored_id))


def id_shape(stored_id: str) -> str:
    """Give what is the same in the id whether or not its input was redacted."""
    return _INPUT_HASH.sub(WILDCARD, id_pattern(stored_id))
