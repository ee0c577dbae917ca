"""A stored run's results, which are read only when they are asked for."""

from collections.abc import Callable, Sequence
from typing import Any, overload

from pytest_uaef.models import (
    EvaluationResult,
    Run,
    to_json,
)
from pytest_uaef.privacy.encryption import SEALED, Cipher
from pytest_uaef.settings import Settings
from pytest_uaef.store.format import damaged_error, parse, validate_stored

Read = Callable[[int], bytes | str]


class StoredResults(Sequence[EvaluationResult]):
    """Results that are read only when asked for. `order` maps a position to a stored one."""

    def __init__(
        self, read: Read, order: list[int], place: object, settings: Settings | None = None
    ) -> None:
        self._read, self._order, self._place, self._settings = read, order, place, settings
        self._cipher = Cipher(settings or Settings())

    def __len__(self) -> int:
        return len(self._order)

    @overload
    def __getitem__(self, index: int) -> EvaluationResult: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[EvaluationResult]: ...
    def __getitem__(self, index: int | slice) -> EvaluationResult | Sequence[EvaluationResult]:
        if isinstance(index, slice):
            return StoredResults(self._read, self._order[index], self._place, self._settings)
        data, place = self._data(index)
        if SEALED in data:
            data = parse(self._cipher.unseal(data.pop(SEALED), place), place) | data
        return validate_stored(EvaluationResult, data, place)

    def _data(self, index: int) -> tuple[dict[str, Any], str]:
        place = f"{self._place}, result {self._order[index] + 1}"
        if not isinstance(data := parse(self._read(self._order[index]), place), dict):
            raise damaged_error(place, "expected a JSON object")
        return data, place

    def line(self, index: int) -> str:
        """A result as it was stored, encrypted or not, checked so that damage is not copied on."""
        return to_json(self._data(index)[0])


def assemble(run: Run, read: Read, place: object, settings: Settings) -> Run:
    """Attach the stored results, and sort the trials so that their order of arrival never shows."""
    if unknown := {trial.rules for trial in run.trials} - run.rules.keys():
        raise damaged_error(place, f"the rules {min(unknown)} are missing")
    start, placed = 0, []
    for trial in run.trials:
        placed.append((trial, range(start, start + trial.evaluations)))
        start += trial.evaluations
    placed.sort(key=lambda item: (item[0].test, item[0].case_id, item[0].repeat))
    run.trials = [trial for trial, _ in placed]
    run.rules = dict(sorted(run.rules.items()))
    order = [at for _, places in placed for at in places]
    run.results = StoredResults(read, order, place, settings)
    return run
