"""The rule on a rolling window: too many evaluations below a floor."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic import Field

from pytest_uaef.models import EvaluationResult, Model
from pytest_uaef.models.numbers import TOLERANCE
from pytest_uaef.scoring.verdict import holds

# The window moves in this many steps, so its state does not grow with the traffic.
_STEPS = 288
SECONDS_IN = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


class AlertRule(NamedTuple):
    """Over `percent` of at least `least` evaluations in `window` seconds."""

    percent: float = 5
    window: float = 86_400
    least: int = 20


class Window(Model):
    """By the end of each step: how many evaluations held, missed, and did not apply."""

    floor: float
    steps: dict[int, list[int]] = Field(default_factory=dict)
    firing: bool = False


class AlertState(NamedTuple):
    name: str
    firing: bool
    changed: bool
    text: str


class Alerts:
    """Keeps `windows` up to date. A floor that has changed starts with an empty one."""

    def __init__(
        self, windows: dict[str, Window], floors: Mapping[str, float], rule: AlertRule
    ) -> None:
        for name in [name for name, old in windows.items() if floors.get(name) != old.floor]:
            del windows[name]
        for name, floor in floors.items():
            windows.setdefault(name, Window(floor=floor))
        self._windows, self._rule = windows, rule

    def count(self, result: EvaluationResult, time: float, times: int = 1) -> None:
        """With `times` of -1, a result that was counted is taken back."""
        step = max(int(self._rule.window // _STEPS), 1)
        end = int(time // step + 1) * step
        for name, window in self._windows.items():
            column = [True, False, None].index(holds(result, name, window.floor))
            tally = window.steps.setdefault(end, [0, 0, 0])
            tally[column] = max(tally[column] + times, 0)

    def alert_states(self, now: float) -> Iterator[AlertState]:
        """An episode starts or ends where a standing has `changed`."""
        rule = self._rule
        for name, window in self._windows.items():
            window.steps = {end: n for end, n in window.steps.items() if end > now - rule.window}
            held, missed, skipped = (sum(n[i] for n in window.steps.values()) for i in range(3))
            total, span = held + missed, f"in the last {spelt(rule.window)}"
            if total:
                percent = 100 * missed / total
                firing = total >= rule.least and percent > rule.percent + TOLERANCE
                limit = f"the limit is {rule.percent:g}%"
                limit += f", from {rule.least} on" if total < rule.least else ""
                text = f"{missed} of {total} ({percent:.1f}%) missed the floor of "
                text += f"{window.floor:g} {span}; {limit}"
            else:
                # A floor that nothing is ever held to must not look healthy.
                firing = skipped >= rule.least
                text = f"it was skipped in all {skipped}" if skipped else "no conversation"
                text += f" {span}"
            changed, window.firing = firing != window.firing, firing
            yield AlertState(name, firing, changed, f"{name}: {text}")


def spelt(seconds: float) -> str:
    whole = (unit for unit, size in SECONDS_IN.items() if seconds % size == 0 and seconds > size)
    unit = next(whole, "s")
    return f"{seconds / SECONDS_IN[unit]:g}{unit}"
