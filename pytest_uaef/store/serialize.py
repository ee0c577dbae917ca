"""A run as it is written: redacted, in today's format, and encrypted if that is on."""

from collections.abc import Iterator

from pytest_uaef.models import RedactedRun, Run, RunHeader, Trial, digest
from pytest_uaef.models.run import FORMAT
from pytest_uaef.models.usage import fill_usage
from pytest_uaef.privacy.encryption import SEALED, Cipher
from pytest_uaef.settings import Settings
from pytest_uaef.store.redaction import RunRedactor
from pytest_uaef.store.result_lines import EncodedResult, LineWriter, encode_result
from pytest_uaef.store.results import StoredResults

_LEFT_OUT = "[left out, as traces are encrypted]"


def strip_trace_text(header: RunHeader) -> RunHeader:
    """Give the header of an encrypted run, less the fields that may quote a trace."""
    design = header.agent_design
    if design.system_prompt and not design.system_prompt.startswith(_LEFT_OUT):
        # The digest still shows when the prompt changes.
        prompt = f"{_LEFT_OUT} {digest(design.system_prompt)}"
        design = design.model_copy(update={"system_prompt": prompt})
    failures = [_LEFT_OUT] if header.failures else []
    return header.model_copy(update={"agent_design": design, "failures": failures})


def strip_error(trial: Trial) -> Trial:
    return trial.model_copy(update={"error": _LEFT_OUT}) if trial.error else trial


class SerializedRun:
    """The parts of a run to write. Every writer of a whole run goes through this."""

    def __init__(self, run: Run, settings: Settings) -> None:
        self._cipher = Cipher(settings)
        self._cipher.check()
        fill_usage(run)
        keep_pii = settings.keep_pii and not isinstance(run, RedactedRun)
        self._redactor = RunRedactor(settings.model_copy(update={"keep_pii": keep_pii}))
        self._source, self.run = run, self._redactor.run(run, upgrade=True)
        self.rules, self.trials = self.run.rules, self.run.trials
        self.header = RunHeader(**{n: getattr(self.run, n) for n in RunHeader.model_fields})
        self.header.format = FORMAT
        if keep_pii or (not isinstance(run, RedactedRun) and self._stays_sealed(0)):
            self.header.settings = self.header.settings | {"keep_pii": True}
        if self._cipher.on:
            self.header = strip_trace_text(self.header)
            self.trials = list(map(strip_error, self.trials))

    def result_lines(self) -> Iterator[str]:
        writer = LineWriter(self._cipher)
        owners = (trial for trial in self.trials for _ in range(trial.evaluations))
        return (writer.line(self._encoded(at), trial) for at, trial in enumerate(owners))

    def _encoded(self, index: int) -> EncodedResult:
        results = self._source.results if self._stays_sealed(index) else self.run.results
        if not isinstance(results, StoredResults):
            return encode_result(self._redactor.result(results[index]).data)
        line = results.line(index)[0]
        is_as_stored = results is self._source.results or SEALED in line.fields
        return line.encoded() if is_as_stored else encode_result(line.fields)

    def _stays_sealed(self, index: int) -> bool:
        """What is encrypted is never written as plain text, not even to redact it."""
        results = self._source.results
        if self._cipher.on or self.run is self._source or not results:
            return False
        return isinstance(results, StoredResults) and SEALED in results.line(index)[0].fields
