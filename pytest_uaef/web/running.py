"""The work of a run that the page started. An agent's answers are kept, however it ends."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from pytest_uaef._util.text import join_truncated
from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.agents.base import Agent
from pytest_uaef.errors import StoreError, describe_exception
from pytest_uaef.models import Case, Run
from pytest_uaef.report.batch import Batch
from pytest_uaef.session.samples import Sample, run_agent
from pytest_uaef.store.redaction import RunRedactor
from pytest_uaef.web.jobs import Job, StoppedError


class Asking(NamedTuple):
    agent: Agent
    cases: Sequence[Case]
    adapter: AdapterSpec


class Work(NamedTuple):
    """`given` are the flags behind the batch's settings. `source` is an agent, or its traces."""

    batch: Batch
    given: dict[str, Any]
    source: Asking | list[Sample]
    dataset: str | None

    def do(self, job: Job) -> str:
        """The id of the run that was stored."""
        asking = self.source if isinstance(self.source, Asking) else None
        samples = self.source if isinstance(self.source, list) else self._answers(self.source, job)
        try:
            job.advance("Scoring", 0, len(samples))
            run = self.batch.score(samples, self.dataset, partial(job.advance, "Scoring"))
        except Exception as error:
            # Uploaded traces can be sent again, and the judge's answers are in its cache.
            if not (asking and samples):
                raise
            how = "stopped" if isinstance(error, StoppedError) else describe_exception(error)
            reason = f"{how}, with {len(samples)} of {len(asking.cases)} cases answered"
            return self._keep(samples, reason, job)
        return _stored(self.batch, run, job)

    def _answers(self, asking: Asking, job: Job) -> list[Sample]:
        progress = partial(job.tell, "Asking the agent")
        return run_agent(*asking, self.batch.scorer, progress, lambda: job.stopping)

    def _keep(self, samples: list[Sample], reason: str, job: Job) -> str:
        """Store the answers with the scores that cost nothing, and compare them with nothing."""
        scorer = self.batch.scorer
        paid = [each.name for each in scorer.slow]
        free = [each.name for each in scorer.metrics if each.name not in paid]
        settings = self.batch.settings.model_copy(update={"baseline": None})
        batch = Batch(settings, self.given, free, {})
        run = batch.score(samples, self.dataset)
        run.status = "incomplete"
        unscored = f"; not scored: {join_truncated(paid)}" if paid else ""
        run.status_reason = RunRedactor(settings).value(reason + unscored)
        return _stored(batch, run, job)


def _stored(batch: Batch, run: Run, job: Job) -> str:
    job.tell("Storing", 0, 0)
    conclusion = batch.conclude(run)
    conclusion.call_hooks()
    if conclusion.store_error:
        raise StoreError(conclusion.store_error)
    return run.id
