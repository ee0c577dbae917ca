"""Adding results to a stored experiment, for `persist=True` and for the monitor."""

from collections.abc import Sequence
from functools import reduce

from pytest_uaef.errors import ConfigError, StoreError
from pytest_uaef.models import AgentDesign, EvaluationResult, Run, ScoringConfig, Trial
from pytest_uaef.session.eval_session import EvalSession
from pytest_uaef.session.record import design_of


class PersistTarget:
    """The experiment that results are added to. Making one checks it, before anything is paid."""

    def __init__(self, session: EvalSession, experiment_id: object = None) -> None:
        if session.settings.store == "none":
            raise ConfigError("Results cannot be kept with store none. Name a folder, or aws.")
        self._session, self.store = session, session.store
        self.store.check()
        self.experiment = session.settings.experiment
        if experiment_id is not None:
            self.experiment = self.store.appendable(str(experiment_id)).experiment

    def make_run(
        self, results: Sequence[EvaluationResult], trials: list[Trial], config: ScoringConfig
    ) -> Run:
        """Make what `Store.append` takes. A trial with no case id takes its position there."""
        run = self._session.new_run(
            name=self.experiment, rules={config.id: config}, trials=trials, results=results
        )
        run.experiment = self.experiment
        designs = (design_of(result.trace) for result in results)
        run.agent_design = reduce(AgentDesign.merged, designs, AgentDesign())
        return run.with_totals()

    def append(self, run: Run) -> str:
        """Add the run and give the experiment's id. An error says how to add it later."""
        try:
            return self.store.append(run).id
        except StoreError as error:
            raise self.store.rescue(run, error, "--append") from None
