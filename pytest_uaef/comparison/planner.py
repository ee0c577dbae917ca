"""Which cases the gate runs again, round by round, within its cap."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from pytest_uaef.comparison.case_rule import CaseRule, Suspect
from pytest_uaef.comparison.chance import Fall
from pytest_uaef.comparison.mean_rule import MeanRule
from pytest_uaef.comparison.pairing import pair_cases
from pytest_uaef.comparison.risk import CASE_ALPHA
from pytest_uaef.comparison.shared_cases import SharedCase, shared_cases
from pytest_uaef.models import CaseKey, Run, Trial
from pytest_uaef.models.trial import MOST_ERRORS, Extra
from pytest_uaef.settings import Settings

# A case that cannot be proved still gets these, so that most flukes are told from lasting falls.
_TRIALS_WITHOUT_PROOF = 3
_PROOFS_IN_DEFAULT_CAP = 3


class GatePlanner:
    """Asks for extra trials of `current`, whose planned ones are all in. It sets the run's cap."""

    def __init__(self, baseline: Run, current: Run, settings: Settings) -> None:
        pairing = pair_cases(baseline, current)
        self._cases = {case.key: case for case in shared_cases(pairing, baseline, current)}
        self._settings, self._is_shard = settings, settings.shard is not None
        # A shard's proof must hold among the cases of all shards.
        self._family = len(pairing.before if self._is_shard else self._cases)
        self._errors_in_a_row: Counter[CaseKey] = Counter()
        self._is_first_round = True
        self.cap = self._left = current.confirm_cap = self._cap()
        current.baseline_id = baseline.id

    def _cap(self) -> int:
        live = [case for case in self._cases.values() if case.after[0].source != "recording"]
        if not live:
            return 0
        if self._settings.confirm is not None:
            return self._settings.confirm
        # Enough for a case that passed four of five trials.
        metrics = max(1, *(len(case.compared) for case in live))
        proof = Fall(5, 1, 0).trials_to_reach(CASE_ALPHA / self._family / metrics) or 0
        return len(live) + _PROOFS_IN_DEFAULT_CAP * proof

    def add(self, trial: Trial) -> None:
        self._cases[trial.key] = self._cases[trial.key].with_extra(trial)
        errors = self._errors_in_a_row
        errors[trial.key] = errors[trial.key] + 1 if trial.outcome == "error" else 0

    def next_round(self) -> dict[CaseKey, Extra]:
        """Give the cases that get one more trial each. With none, the gate can be decided."""
        if not self._left:
            return {}
        rule = CaseRule(self._cases.values(), self._settings, self._family)
        wanted: dict[CaseKey, Extra]
        if self._is_first_round and self._wants_second_pass(rule):
            wanted = dict.fromkeys(rule.rerunnable, "second_pass")
        else:
            retried = (key for key, count in self._errors_in_a_row.items() if count)
            wanted = {key: self._cases[key].extra[-1].extra or "confirm" for key in retried}
            rules = [rule]
            if self._is_shard:  # Another shard may show noise that this one lacks.
                cases = self._cases.values()
                rules.append(CaseRule(cases, self._settings, self._family, assume_noise=True))
            for case in chain.from_iterable(map(self._suspects, rules)):
                wanted.setdefault(case.key, "confirm")
        self._is_first_round = False
        alive = [item for item in wanted.items() if self._errors_in_a_row[item[0]] < MOST_ERRORS]
        wanted = dict(alive[: self._left])
        self._left -= len(wanted)
        return wanted

    def _wants_second_pass(self, rule: CaseRule) -> bool:
        return MeanRule(rule, self._settings).wants_second_pass(is_shard=self._is_shard)

    def _suspects(self, rule: CaseRule) -> Iterator[SharedCase]:
        """Give as many as the cap could prove, the likeliest first, then those with few trials."""

        def needed(suspect: Suspect, together: int) -> int:
            count = suspect.trials_to_reach(rule.level(len(rule.proved) + together))
            if count is None or suspect.case.key not in rule.rerunnable:
                count = suspect.steady_trials
            return self._left + 1 if count is None else count

        suspects = [each for each in rule.open if each.case.can_rerun]
        suspects.sort(key=lambda each: (not each.fails, needed(each, 1), each.case.key))
        count, cost = len(suspects), 0
        while count and (cost := sum(needed(s, count) for s in suspects[:count])) > self._left:
            count = count * 9 // 10
        yield from (suspect.case for suspect in suspects[:count])
        others = (s.case for s in suspects[count:] if s.case.key in rule.rerunnable)
        spare = self._left - (cost if count else 0)
        yield from [case for case in others if len(case.extra) < _TRIALS_WITHOUT_PROOF][:spare]
