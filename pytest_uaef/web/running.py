"""The work of a run that the page started. An agent's answers are kept, however it ends."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from pytest_uaef._util.text import join_truncated
from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.agents.base import Agent
from pytest_uaef.errors import StoreError, describe_exception
from pytest_uaef.judge import Judge, make_judge
from pytest_uaef.models import Case
from pytest_uaef.session.batch import Batch, ScoredBatch
from pytest_uaef.session.eval_session import COMPLETE, RunStatus
from pytest_uaef.session.samples import Sample, run_agent
from pytest_uaef.web.jobs import Job, StoppedError


class LiveAgent(NamedTuple):
    agent: Agent
    adapter: AdapterSpec


class Work(NamedTuple):
    """`given` are the flags behind the batch's settings. `source` is an agent, or its traces."""

    batch: Batch
    given: dict[str, Any]
    source: LiveAgent | list[Sample]
    cases: Sequence[Case]
    dataset: str | None

    def do(self, job: Job) -> str:
        """Score and store the run, and give its id."""
        # One client plays the users and scores, so that both count against one budget.
        with closing(make_judge(None, self.batch.scorer.settings)) as judge:
            return self._replace(batch=self.batch._replace(judge=judge))._do(job, judge)

    def _do(self, job: Job, judge: Judge) -> str:
        source = self.source
        samples = source if isinstance(source, list) else self._answers(source, job, judge)
        try:
            job.advance("Scoring", 0, len(samples))
            scored = self.batch.score(samples, self.cases, progress=partial(job.advance, "Scoring"))
        except Exception as error:
            # Uploaded traces can be sent again, and the judge's answers are in its cache.
            if isinstance(self.source, list) or not samples:
                raise
            how = "stopped" if isinstance(error, StoppedError) else describe_exception(error)
            answered = len({each.case_id for each in samples})
            reason = f"{how}, with {answered} of {len(self.cases)} cases answered"
            return self._store_answers(samples, reason, job)
        return self._store(self.batch, scored, job)

    def _answers(self, live: LiveAgent, job: Job, judge: Judge) -> list[Sample]:
        progress, scorer = partial(job.tell, "Asking the agent"), self.batch.scorer
        return run_agent(
            live.agent, self.cases, live.adapter, scorer, progress, lambda: job.stopping, judge
        )

    def _store_answers(self, samples: list[Sample], reason: str, job: Job) -> str:
        """Store the answers with the scores that cost nothing, and compare them with nothing."""
        scorer = self.batch.scorer
        paid = [each.name for each in scorer.slow]
        free = [each.name for each in scorer.metrics if each.name not in paid]
        settings = scorer.settings.model_copy(update={"baseline": None})
        batch = Batch.open(settings, self.given, free, {})._replace(judge=self.batch.judge)
        unscored = f"; not scored: {join_truncated(paid)}" if paid else ""
        status = RunStatus("incomplete", "interrupted", reason + unscored)
        return self._store(batch, batch.score(samples, self.cases), job, status)

    def _store(
        self, batch: Batch, scored: ScoredBatch, job: Job, status: RunStatus = COMPLETE
    ) -> str:
        job.tell("Storing", 0, 0)
        with closing(batch.session):
            outcome = batch.finish(scored, self.dataset, status=status)
            outcome.call_hooks()
        if outcome.store_error:
            raise StoreError(outcome.store_error)
        return outcome.run.id
