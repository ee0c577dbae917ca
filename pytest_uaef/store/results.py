"""A stored run's results, which are read only when they are asked for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, overload

from pytest_uaef.errors import UaefError
from pytest_uaef.models import EvaluationResult, RedactedRun, Run
from pytest_uaef.models.copying import copy_data
from pytest_uaef.privacy.encryption import Cipher
from pytest_uaef.settings import Settings
from pytest_uaef.store.format import damaged_error, parse, validate_stored
from pytest_uaef.store.result_lines import StoredLine

# Gives the stored line at a position.
Read = Callable[[int], bytes | str]


class StoredResults(Sequence[EvaluationResult]):
    """`line` gives the line of each of the `count` results, with its place for messages."""

    def __init__(
        self, line: Callable[[int], tuple[StoredLine, str]], count: int, settings: Settings
    ) -> None:
        self.line, self._count, self._cipher = line, count, Cipher(settings)

    @classmethod
    def from_lines(
        cls, read: Read, order: Sequence[int], place: object, settings: Settings
    ) -> "StoredResults":
        """`order` gives the stored position of each result."""

        def fields(position: int) -> dict[str, Any]:
            where = f"{place}, result {position + 1}"
            if position < 0 or not isinstance(data := parse(read(position), where), dict):
                raise damaged_error(where, "expected a JSON object")
            return data

        texts = lru_cache(maxsize=32)(lambda position: fields(position)["texts"])

        def line(index: int) -> tuple[StoredLine, str]:
            position = order[index]
            with _texts_checked(where := f"{place}, result {position + 1}"):
                found = StoredLine.resolve(fields(position), lambda back: texts(position - back))
            return found, where

        return cls(line, len(order), settings)

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> EvaluationResult: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[EvaluationResult]: ...
    def __getitem__(self, index: int | slice) -> EvaluationResult | Sequence[EvaluationResult]:
        if isinstance(index, slice):
            return [self[each] for each in range(self._count)[index]]
        line, place = self.line(range(self._count)[index])
        with _texts_checked(place):
            data = line._replace(texts=copy_data(line.texts)).decoded(self._cipher, place)
        return validate_stored(EvaluationResult, data, place)


@contextmanager
def _texts_checked(place: str) -> Iterator[None]:
    try:
        yield
    except UaefError:
        raise
    except (LookupError, TypeError, ValueError):
        raise damaged_error(place, "one of its texts is missing") from None


def as_stored(run: Run, results: StoredResults) -> Run:
    """Give the run with these results, as a `RedactedRun` unless it kept its personal data."""
    kind = Run if run.settings.get("keep_pii") else RedactedRun
    fields = {name: getattr(run, name) for name in Run.model_fields}
    fields["results"] = results
    return kind.model_construct(**fields)


def sort_trials(run: Run) -> list[int]:
    """Sort the trials, so that their order of arrival never shows. Give their results' order."""
    start, placed = 0, []
    for trial in run.trials:
        placed.append((trial, range(start, start + trial.evaluations)))
        start += trial.evaluations
    placed.sort(key=lambda item: (item[0].test, item[0].case_id, item[0].repeat))
    run.trials = [trial for trial, _ in placed]
    run.rules = dict(sorted(run.rules.items()))
    return [at for _, places in placed for at in places]


def assemble(run: Run, read: Read, place: object, settings: Settings) -> Run:
    """Give the run with its trials sorted and its stored results attached."""
    if unknown := {trial.rules for trial in run.trials} - run.rules.keys():
        raise damaged_error(place, f"the rules {min(unknown)} are missing")
    return as_stored(run, StoredResults.from_lines(read, sort_trials(run), place, settings))
