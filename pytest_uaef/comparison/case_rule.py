"""Which cases are proved broken, which recovered, and which need more trials."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pytest_uaef._util.caching import cached_property
from pytest_uaef.comparison.chance import steady_trials
from pytest_uaef.comparison.falls import Suspicion, is_checked, score_falls, tool_changes
from pytest_uaef.comparison.noise import noise_by_test
from pytest_uaef.comparison.risk import CASE_ALPHA, REPEATABLE_ALPHA
from pytest_uaef.comparison.shared_cases import SharedCase
from pytest_uaef.metrics.matching.arguments import fits_any
from pytest_uaef.models import CaseKey
from pytest_uaef.models.comparison import CaseChange, Obstacle
from pytest_uaef.models.numbers import TOLERANCE
from pytest_uaef.settings import Settings
from pytest_uaef.settings.schema import THRESHOLD

# With fewer, a proof takes hundreds of trials.
FEWEST_BASELINE_TRIALS = 3


class Suspect(NamedTuple):
    """A case whose planned trials fell.

    It `fails` the build if it is proved. `steady_trials` is how many more trials prove it because
    its test is repeatable, and None if it is not.
    """

    case: SharedCase
    suspicions: list[Suspicion]
    fails: bool
    steady_trials: int | None = None

    @property
    def has_recovered(self) -> bool:
        return all(each.has_recovered for each in self.suspicions)

    @property
    def standing(self) -> list[Suspicion]:
        """The suspicions that no trial has cleared, or all if there are none."""
        return [each for each in self.suspicions if not each.has_recovered] or self.suspicions

    @property
    def p_value(self) -> float:
        return min(each.p_value for each in self.standing)

    def trials_to_reach(self, p_value: float) -> int | None:
        counts = [self.steady_trials, *(each.trials_to_reach(p_value) for each in self.standing)]
        return min((count for count in counts if count is not None), default=None)


class CaseRule:
    """Judges each case by itself. `family` is the number of cases that share the risk.

    With `assume_noise`, no test counts as repeatable, and no trial as a copy.
    """

    def __init__(
        self,
        cases: Iterable[SharedCase],
        settings: Settings,
        family: int,
        *,
        assume_noise: bool = False,
    ) -> None:
        self._cases, self._settings, self._family = list(cases), settings, family
        self.noise = noise_by_test(self._cases)
        if assume_noise:
            self.noise = {
                test: each._replace(is_steady=False, has_copies=False)
                for test, each in self.noise.items()
            }
        self.real_cases = [self.noise[case.key.test].real_trials(case) for case in self._cases]

    @cached_property
    def rerunnable(self) -> dict[CaseKey, SharedCase]:
        """The cases for which one more run is one more trial."""
        pairs = zip(self._cases, self.real_cases, strict=True)
        return {c.key: c for c, real in pairs if c.can_rerun and len(real.before) == len(c.before)}

    def level(self, together: int) -> float:
        """Give the p-value that proves so many cases at once (Benjamini and Hochberg 1995)."""
        return CASE_ALPHA * together / self._family

    @cached_property
    def suspects(self) -> list[Suspect]:
        found = [
            suspect
            for case, real in zip(self._cases, self.real_cases, strict=True)
            for suspect in self._suspects_of(case, real)
        ]
        return self._with_steady_trials(self._without_common_noise(found))

    @cached_property
    def proved(self) -> list[Suspect]:
        proved = []
        for fails in (True, False):
            standing = [s for s in self.suspects if s.fails is fails and not s.has_recovered]
            p_values = sorted(each.p_value for each in standing)
            reached = (p for rank, p in enumerate(p_values, start=1) if p <= self.level(rank))
            most = max(reached, default=-1)
            proved += [s for s in standing if s.p_value <= most or s.steady_trials == 0]
        return proved

    @cached_property
    def open(self) -> list[Suspect]:
        settled = set(map(id, self.proved))
        return [s for s in self.suspects if not s.has_recovered and id(s) not in settled]

    def _suspects_of(self, case: SharedCase, real: SharedCase) -> Iterator[Suspect]:
        scores = [
            suspicion
            for name in real.compared
            for suspicion in score_falls(real, name, self._threshold(real, name))
        ]
        tools = list(tool_changes(real, self._tools[case.key.test]))
        failing, noted = scores, tools
        if case.after[0].tools is not None and not is_checked(case):
            failing, noted = [each._replace(ways=2 * each.ways) for each in scores + tools], []
        for suspicions, fails in ((failing, True), (noted, False)):
            if suspicions:
                yield Suspect(case, suspicions, fails)

    def _threshold(self, case: SharedCase, name: str) -> float:
        """In a repeatable agent any fall counts, unless the user has set a threshold."""
        threshold = self._settings.threshold_for(name)
        is_exact = self.noise[case.key.test].is_repeatable(name) and self._has_unchanged_case
        is_exact = is_exact and not case.metrics.infos[name].budget
        return 0 if is_exact and threshold == THRESHOLD else threshold

    @cached_property
    def _has_unchanged_case(self) -> bool:
        return any(case.is_unchanged for case in self._cases)

    @cached_property
    def _tools(self) -> dict[str, set[str]]:
        """The tools that each test called in either run."""
        tools: dict[str, set[str]] = defaultdict(set)
        for case in self._cases:
            for trial in (*case.before, *case.after):
                tools[case.key.test].update(trial.tools or ())
        ignored = self._settings.ignore_tools
        return {test: {n for n in own if not fits_any(n, ignored)} for test, own in tools.items()}

    def _without_common_noise(self, suspects: list[Suspect]) -> list[Suspect]:
        """Drop weak suspects and harmless changes of tools, where noise makes many of them."""

        def is_minor(suspect: Suspect) -> bool:
            if self.noise[suspect.case.key.test].is_steady:
                return False
            return not suspect.fails or all(each.is_weak for each in suspect.suspicions)

        few = max(1, round(len(self._cases) / 25))
        minor = [suspect for suspect in suspects if is_minor(suspect)]
        weak = sum(suspect.fails for suspect in minor)
        tools = {each.subject for s in minor if not s.fails for each in s.suspicions}
        dropped = {id(s) for s in minor if (weak if s.fails else len(tools)) > few}
        return [suspect for suspect in suspects if id(suspect) not in dropped]

    def _with_steady_trials(self, suspects: list[Suspect]) -> list[Suspect]:
        fallen: dict[tuple[str, bool], list[Suspect]] = defaultdict(list)
        others = []
        for suspect in suspects:
            noise = self.noise[suspect.case.key.test]
            is_steady = any(noise.is_repeatable(each.subject) for each in suspect.standing)
            if is_steady and not (noise.has_lucky_rise or suspect.has_recovered):
                fallen[suspect.case.key.test, suspect.fails].append(suspect)
            else:
                others.append(suspect)
        return [s for group in fallen.values() for s in self._steady_group(group)] + others

    def _steady_group(self, group: list[Suspect]) -> Iterator[Suspect]:
        """A repeatable test's cases are run again if they can be: it may only look repeatable."""
        first, keys = group[0].standing[0], {suspect.case.key for suspect in group}
        low = sum(
            case.after[0].scores.get(first.subject, 1) < max(first.now) + TOLERANCE
            for case in self._cases
            if case.key.test == group[0].case.key.test and case.key not in keys
        )
        before = min(len(suspect.case.before) for suspect in group)
        needed = steady_trials(before, len(group), low * (first.kind == "score"), REPEATABLE_ALPHA)
        for suspect in group:
            if not suspect.case.can_rerun:
                yield suspect._replace(steady_trials=0)
            elif needed is None:
                yield suspect
            else:
                more = max(needed, 2) - len(suspect.case.now)
                yield suspect._replace(steady_trials=max(more, 0))

    def changes(self) -> list[CaseChange]:
        """Give the proved cases first, then those in doubt, then those that recovered."""
        recovered = [suspect for suspect in self.suspects if suspect.has_recovered]
        changes = [
            *(self._change(suspect, status="proved") for suspect in self.proved),
            *(self._open_change(suspect) for suspect in self.open),
            *(self._change(suspect, status="recovered") for suspect in recovered),
        ]
        order = ["proved", "open", "recovered"]
        return sorted(changes, key=lambda c: (order.index(c.status), not c.fails, -c.size, c.key))

    def _open_change(self, suspect: Suspect) -> CaseChange:
        needed, case = suspect.trials_to_reach(self.level(1)), suspect.case
        real = self.noise[case.key.test].real_trials(case)
        obstacle: Obstacle = "cap"
        # Only pytest runs a case again, and only its trials have a node id.
        if case.after[0].source == "recording" or not (case.can_rerun or case.after[0].nodeid):
            obstacle = "no_reruns"
        elif case.keeps_state:
            obstacle = "state"
        elif not case.can_rerun and case.runs[1].settings.get("confirm") != 0:
            obstacle = "not_asked"
        elif len(real.before) < len(case.before):
            obstacle = "copies"
        elif len(case.before) < FEWEST_BASELINE_TRIALS:
            obstacle = "few_baseline_trials"
        return self._change(suspect, status="open", obstacle=obstacle, trials_needed=needed)

    def _change(self, suspect: Suspect, **fields: object) -> CaseChange:
        def drop(each: Suspicion) -> float:
            return abs(sum(each.before) / len(each.before) - sum(each.now) / len(each.now))

        shown = min(suspect.standing, key=lambda each: (each.fall.p_value, -drop(each)))
        return CaseChange.model_validate(
            {
                "key": suspect.case.key,
                "kind": shown.kind,
                "subject": shown.subject,
                "before": shown.values_in(suspect.case.before),
                "now": shown.values_in(suspect.case.now),
                "fails": suspect.fails,
                "repeatable": suspect.steady_trials == 0,
            }
            | fields
        )
