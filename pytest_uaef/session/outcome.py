"""The end of a run: its verdict, its baseline and reports, and its summary."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import pluggy

from pytest_uaef import hooks
from pytest_uaef._util.text import pluralize
from pytest_uaef.errors import StoreError, UaefError
from pytest_uaef.models import Comparison, Failure, Run
from pytest_uaef.models.trial import by_case, without_extras
from pytest_uaef.report.files import write
from pytest_uaef.report.summary import summary, title, verdict
from pytest_uaef.report.text import Line, truncate
from pytest_uaef.scoring.checks import Checks, check_run, integrity_failures
from pytest_uaef.store import Store
from pytest_uaef.store.redaction import RunRedactor

_FAILURES_STORED = 20
_MISSES_SHOWN = 2


class RunOutcome:
    """A finished run's verdict. Making one decides the gate and writes the verdict on the run.

    `failures` are the caller's own reasons for a red build.
    """

    def __init__(
        self,
        run: Run,
        baseline: Run | None,
        store: Store,
        failures: Sequence[Failure],
        *,
        tests_failed: bool = False,
    ) -> None:
        settings = store.settings
        self.run, self._store, self._settings = run, store, settings
        self._redactor = RunRedactor(settings)
        self.comparison: Comparison | None = None
        self.store_error: str | None = None
        self.publish_errors: list[str] = []
        self._done: list[str] = []
        self._warnings: list[str] = []
        # Pass rates and means mean nothing until the shards are joined.
        self.checks = Checks(integrity_failures(run)) if run.shard else check_run(run, settings)
        run.baseline_id = baseline.id if baseline else None
        if baseline is not None and not run.shard:
            from pytest_uaef.comparison.compare import compare  # It needs numpy, a slow import.

            self.comparison = compare(baseline, run, settings)
        own = self._redacted([*self.checks.failures, *failures])
        compared = self._redacted(self.comparison.failures if self.comparison else [])
        self.failures = list({each.message: each for each in (*compared, *own)}.values())
        run.failures = [each.message for each in own[:_FAILURES_STORED]]
        shown = any(t.outcome not in ("passed", "xfail") for t in without_extras(run.trials))
        run.other_tests_failed = tests_failed and not shown
        run.passed = not (self.failures or tests_failed)

    def _redacted(self, failures: list[Failure]) -> list[Failure]:
        return [Failure(message=self._redactor.value(f.message), shown=f.shown) for f in failures]

    def publish(self, store_error: str | None, *, is_stored: bool) -> None:
        """Mark the baseline and write the reports. What cannot be done joins `failures`.

        `store_error` says why the run could not be stored.
        """
        run, settings, self.store_error = self.run, self._settings, store_error
        if store_error:
            self._add_error(store_error)
        elif is_stored:
            taken = f" ({settings.run} is taken)" if settings.run not in (None, run.name) else ""
            self._done.append(f"stored as {run.name}{taken}")
        if settings.set_baseline and not run.shard:  # A shard only takes the trials for one.
            self._mark(self._store)
        if settings.report:
            self._write_reports()
        if run.redacted:
            counts = ", ".join(f"{count} {kind}" for kind, count in run.redacted.items())
            self._done.append(f"redacted {counts}")

    def _add_error(self, message: str) -> None:
        self.publish_errors.append(message)
        self.failures.append(Failure(message=message))

    def call_hooks(self, *more: pluggy.HookRelay) -> None:
        """Call the hook of installed packages, after that of any `more`."""
        for relay in (*more, hooks.installed()):
            relay.pytest_uaef_run_finished(run=self.run, comparison=self.comparison)

    def _write_reports(self) -> None:
        from pytest_uaef.report.content import Report  # Few sessions need it.

        report = Report(self.run, self.comparison, self._settings)
        for path in self._settings.report:
            try:
                write(path, report)
                self._done.append(f"wrote {path.name}")
            except UaefError as error:
                self._add_error(str(error))

    def _mark(self, store: Store) -> None:
        run = self.run
        earlier = None
        # With none marked, or a damaged one, there is nothing to lose.
        with suppress(StoreError):
            earlier = store.load("baseline")
        if why := self._unfit(earlier):
            force = f"`uaef baseline {shlex.quote(run.name)}` marks it anyway"
            self._warnings.append(f"not marked as the baseline: {why}; {force}")
            return
        try:
            store.mark(run)
            self._done.append("marked as the baseline")
            self._warnings += _too_few_trials(run, self._settings.baseline_trials)
            if not self.comparison and (earlier or self._settings.baseline):
                self._warnings.append(_uncompared(earlier, run))
        except UaefError as error:
            self._add_error(str(error))

    def _unfit(self, marked: Run | None) -> str | None:
        if self.run.status != "complete":
            return f"it is {self.run.status}"
        if self.failures or not self.run.passed:
            return "it failed"
        if marked:
            has, had = (len(by_case(run.trials)) for run in (self.run, marked))
            if has < had / 2:
                return f"it has {has} of the {had} cases that {marked.name} has"
        return None

    def _tolerated_misses(self, width: int) -> Iterator[Line]:
        """Under `pass_rate` or `need` no failed test shows the reason for a miss."""
        tolerated = [trial for trial in self.checks.missing if trial.outcome == "passed"]
        for trial in tolerated[:_MISSES_SHOWN]:
            with suppress(StoreError):  # The traces may not have been kept.
                result = self.run.results_of(trial)[0]
                scores = (each for name in trial.missed for each in result.covered_by(name))
                if reasons := [each.reasoning for each in scores if each.score != 1]:
                    text = f" {trial.key}: {reasons[0]}"
                    yield Line(truncate(text.rstrip(": "), 2 * width))

    @property
    def title(self) -> str:
        return title(self.run, self.comparison)

    def lines(
        self, *, width: int = 80, full: bool = False, advice: Iterable[Line] = ()
    ) -> list[Line]:
        """The summary, without its title."""
        notes = self._redactor.value(self.checks.notes)
        # The trouble ends in a command or a path, so it is never cut short or counted as "more".
        failures = [each for each in self.failures if each.message != self.store_error]
        compared = None if self.store_error else self.comparison
        return [
            *summary(self.run, self.comparison, width=width, full=full),
            *verdict(compared, notes, failures, width=width, full=full),
            *([Line(f"gate FAILED: {self.store_error}", "red")] if self.store_error else []),
            *self._tolerated_misses(width),
            *advice,
            *([Line("; ".join(self._done))] if self._done else []),
            *(Line(text, "yellow") for text in self._warnings),
        ]


def _too_few_trials(run: Run, wanted: int) -> list[str]:
    """Shards that were not told of the baseline have taken one trial."""
    live = (ts for ts in by_case(run.trials).values() if ts[0].nodeid and ts[0].scores)
    if few := sum(len(ts) < wanted and ts[0].source in ("agent", "test") for ts in live):
        hint = "pass --uaef-set-baseline to every shard"
        return [f"{pluralize(few, 'case')} took under {wanted} trials, which proves little; {hint}"]
    return []


def _uncompared(earlier: Run | None, run: Run) -> str:
    if earlier is None:
        return "there was no baseline to compare with yet"
    before, now = (f"{each.overall_average_score or 0:.3f}" for each in (earlier, run))
    return (
        f"it replaces {earlier.name} (overall {before} -> {now}) without a comparison; "
        "--uaef-baseline=baseline would gate the move"
    )
