"""A run as it may be written: redacted, and encrypted if that is on."""

from collections.abc import Iterator

from pytest_uaef.models import (
    Run,
    RunHeader,
    Trial,
    digest,
)
from pytest_uaef.privacy.encryption import Cipher, is_sealed
from pytest_uaef.settings import Settings
from pytest_uaef.store.redaction import RunRedactor
from pytest_uaef.store.results import StoredResults

# Among a run's `failures`, for `uaef merge`: no trial shows a test that evaluates nothing.
OTHER_TEST_FAILED = "its own session failed, through a test that is not shown here"

_LEFT_OUT = "[left out, as traces are encrypted]"


def strip_trace_text(header: RunHeader) -> RunHeader:
    """The header of an encrypted run, less the fields that may quote a trace."""
    design = header.agent_design
    if design.system_prompt and not design.system_prompt.startswith(_LEFT_OUT):
        # The digest still shows when the prompt changes.
        prompt = f"{_LEFT_OUT} {digest(design.system_prompt)}"
        design = design.model_copy(update={"system_prompt": prompt})
    failures = list(
        dict.fromkeys(f if f == OTHER_TEST_FAILED else _LEFT_OUT for f in header.failures)
    )
    return header.model_copy(update={"agent_design": design, "failures": failures})


def without_error(trial: Trial) -> Trial:
    return trial.model_copy(update={"error": _LEFT_OUT}) if trial.error else trial


def needs_redaction(run: RunHeader, settings: Settings) -> bool:
    """A run that was stored with its personal data must not pass it on unasked."""
    return bool(run.settings.get("keep_pii")) and not settings.keep_pii


def _stored_parts(
    run: Run, settings: Settings, privacy: RunRedactor
) -> tuple[list[Trial], Iterator[str]]:
    """The trials, and a line for each of their results, redacted here unless they already are."""
    results = run.results
    places = range(sum(trial.evaluations for trial in run.trials))
    if isinstance(results, StoredResults) and not needs_redaction(run, settings):
        return run.trials, map(results.line, places)
    encrypting = Cipher(settings).on

    def line(index: int) -> str:
        stored = results.line(index) if isinstance(results, StoredResults) else ""
        # What is encrypted is never written as plain text.
        return stored if is_sealed(stored) and not encrypting else privacy.result(results[index])[0]

    return list(map(privacy.trial, run.trials)), map(line, places)


class SerializedRun:
    """A run as it may be written: redacted, and encrypted if that is on. `results` runs once."""

    def __init__(self, run: Run, settings: Settings) -> None:
        cipher = Cipher(settings)
        cipher.check()
        self.rules = run.rules
        self.trials, lines = _stored_parts(run, settings, privacy := RunRedactor(settings))
        if not isinstance(run.results, StoredResults):
            lines = iter(list(lines))  # The header, which goes first, counts what was redacted.
        self.results = (line if is_sealed(line) else cipher.seal(line) for line in lines)
        fields = {name: getattr(run, name) for name in RunHeader.model_fields}
        fields["redacted"] = dict(sorted(privacy.counts.items())) or run.redacted
        self.header = RunHeader(**fields)
        if needs_redaction(run, settings):
            self.header = privacy.header(self.header)
        if cipher.on:
            self.header = strip_trace_text(self.header)
            self.trials = list(map(without_error, self.trials))
