"""Adding scored results to a stored experiment, for `persist=True` and for the monitor."""

from collections.abc import Sequence
from itertools import compress, count
from typing import Any

from pytest_uaef.errors import ConfigError, StoreError
from pytest_uaef.models import Case, EvaluationResult, Run, ScoringConfig
from pytest_uaef.session.record import build_run, run_with_settings
from pytest_uaef.settings import Settings
from pytest_uaef.store import open_store


def run_of(
    results: Sequence[EvaluationResult],
    rules: ScoringConfig,
    settings: Settings,
    case: Case | None = None,
) -> Run:
    """A run to give to `Store.append`. A result with no `case_id` takes its position there."""
    run = run_with_settings(settings, name=settings.experiment)
    return build_run(run, results, [case] * len(results), rules, settings)


def experiment_settings(
    persist: bool, experiment_id: object, name: str | None, objective: str | None
) -> dict[str, Any]:
    """The settings that a library call's `experiment_*` keywords stand for."""
    if not persist and (experiment_id is not None or name is not None):
        raise ConfigError(
            "experiment_id and experiment_name need persist=True, or nothing is kept."
        )
    given = {"experiment": name, "experiment_objective": objective}
    return {key: value for key, value in given.items() if value is not None}


class PersistTarget:
    """Where `persist=True` stores. It is checked when made, before anything is paid for."""

    def __init__(self, settings: Settings, experiment_id: object, *, own_run: bool = False) -> None:
        if settings.store == "none":
            raise ConfigError("persist=True needs a store, but the store is set to none.")
        if own_run and experiment_id is not None:
            raise ConfigError("name= stores a run of its own. Leave out name or experiment_id.")
        self._store, self._own_run = open_store(settings), own_run
        self._store.check()
        self._experiment = settings.experiment
        if experiment_id is not None:
            self._experiment = self._store.appendable(str(experiment_id)).experiment

    def keep(self, run: Run, *, positional: Sequence[bool] = ()) -> None:
        """Store the run and set each result's `experiment_id`.

        `positional` marks the trials whose case id only says where they stood in this batch.
        """
        run.experiment, stored_id = self._experiment, run.id
        if self._own_run:
            self._store.save(run)
        else:
            added = _without_ids(run, positional)
            try:
                stored_id = self._store.append(added).id
            except StoreError as error:
                raise self._store.rescue(added, error, "--append") from None
        for result in run.results:
            result.experiment_id = stored_id


def _without_ids(run: Run, positional: Sequence[bool]) -> Run:
    trials, results = list(run.trials), list(run.results)
    for at in compress(count(), positional):
        trials[at] = trials[at].model_copy(update={"case_id": ""})
        results[at] = results[at].model_copy(update={"case_id": ""})
    return run.model_copy(update={"trials": trials, "results": results})
