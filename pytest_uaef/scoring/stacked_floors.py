"""Several floors on one name, as a case has when a marker with `tags` adds to the others.

The highest stands for the name and holds the rest in `lower`. So a trial has missed a name if it
missed any floor on it, and `Trial.held` tells which of the lower ones it still reached.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from pytest_uaef.models import Floor, ScoringConfig, Trial


def stacked(floors: Iterable[tuple[str, Floor]]) -> dict[str, Floor]:
    by_name = defaultdict(list)
    for name, floor in floors:
        by_name[name].append(floor)
    for own in by_name.values():
        # Of equal floors, one that only warns comes first: a test's warnings are read from it.
        own.sort(key=lambda floor: (-floor.minimum, floor.blocking))
    return {name: top.model_copy(update={"lower": rest}) for name, (top, *rest) in by_name.items()}


def each_floor(floors: Mapping[str, Floor]) -> Iterator[tuple[str, Floor]]:
    return ((name, floor) for name, top in floors.items() for floor in (top, *top.lower))


def highest(floors: Mapping[str, Floor], counts: Callable[[Floor], bool]) -> dict[str, Floor]:
    """For each name, the highest of its floors that `counts`."""
    found: dict[str, Floor] = {}
    for name, floor in each_floor(floors):
        if counts(floor):
            found.setdefault(name, floor)
    return found


def has_missed(trial: Trial, name: str, floor: Floor) -> bool:
    return name in trial.missed and floor.minimum > trial.held.get(name, -1)


def scope(floor: Floor) -> str:
    """The words that follow a floor's name in a message."""
    return f" on cases tagged {' or '.join(floor.tags)}" if floor.tags else ""


def never_scored(trials: Iterable[Trial], rules: Mapping[str, ScoringConfig]) -> dict[str, bool]:
    """Each floor that none of its own cases has a score for, and whether it blocks."""
    measured: dict[str, set[str]] = defaultdict(set)
    for trial in trials:
        measured[trial.rules].update(trial.scores, trial.rollups, trial.missed)
    floors = [
        (name + scope(floor), floor.blocking, name in names)
        for rules_id, names in measured.items()
        for name, floor in each_floor(rules[rules_id].floors)
    ]
    scored = {label for label, _, is_scored in floors if is_scored}
    return {label: blocking for label, blocking, _ in sorted(floors) if label not in scored}
