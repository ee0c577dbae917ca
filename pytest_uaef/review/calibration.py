"""The judge's scores against the labels, and the reviewers against each other."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

from pytest_uaef.errors import suggest
from pytest_uaef.models.numbers import TOLERANCE
from pytest_uaef.review.agreement import (
    Agreement,
    FloorOutcome,
    agreement,
    alpha,
    best_floor,
    floor_outcomes,
)
from pytest_uaef.review.item import GOOD, LEVEL, ReviewError, ReviewItem, Verdict
from pytest_uaef.review.queue import ReviewQueue


class Dispute(NamedTuple):
    """Scores over a level apart. `score` is the judge's, or None between reviewers."""

    item: ReviewItem
    score: float | None
    gap: float


class Version(NamedTuple):
    """One version of a metric with one judge. `sample` keeps to the items drawn at random."""

    fingerprint: str
    sources: list[str]
    labels: Agreement
    sample: Agreement
    reviewers: dict[str, Agreement]
    disputes: list[Dispute]
    current_floor: FloorOutcome | None
    suggested_floor: FloorOutcome | None


class Calibration(NamedTuple):
    """`versions` has the newest first. `alpha` is over the `shared` items, which several labelled.

    `examples` counts the items that are left out of every figure, and `unscored` those that have
    no score from a known version of the metric.
    """

    metric: str
    labelled: int
    examples: int
    unscored: int
    versions: list[Version]
    pairs: dict[tuple[str, str], Agreement]
    alpha: float | None
    shared: int
    disputes: list[Dispute]


def calibrate(
    queue: ReviewQueue, metric: str | None = None, good: float = GOOD
) -> list[Calibration]:
    """One for each labelled metric, or for that one. A label from `good` up should pass a floor."""
    labelled = labelled_items(queue, metric)
    return [
        _calibration(name, items, queue.examples(name), good) for name, items in labelled.items()
    ]


def labelled_items(queue: ReviewQueue, metric: str | None) -> dict[str, list[ReviewItem]]:
    """By metric. To find none is an error."""
    labelled = defaultdict(list)
    for item in queue.items():
        for name in {name for label in item.labels for name in label.scores}:
            labelled[name].append(item)
    if not labelled:
        raise ReviewError(f"{queue.store} holds no labels. Make some with `uaef review`.")
    if metric is not None and metric not in labelled:
        raise ReviewError(f"No label scores {metric!r}. {suggest(metric, labelled)}")
    return {name: labelled[name] for name in sorted(labelled) if metric in (None, name)}


def spread(item: ReviewItem, metric: str) -> float:
    ratings = item.ratings(metric).values()
    return max(ratings) - min(ratings)


def is_disputed(gap: float) -> bool:
    return gap > LEVEL + TOLERANCE


def _calibration(
    metric: str, labelled: list[ReviewItem], examples: set[str], good: float
) -> Calibration:
    items = [item for item in labelled if item.lead.conversation not in examples]
    ratings = [item.ratings(metric) for item in items]
    pairs = defaultdict(list)
    for each in ratings:
        for one, other in combinations(sorted(each), 2):
            pairs[one, other].append((each[one], each[other]))
    scored: dict[str, dict[str, tuple[ReviewItem, Verdict]]] = defaultdict(dict)
    sources: dict[str, dict[str, None]] = defaultdict(dict)
    entries = ((entry, item) for item in items for entry in item.entries)
    for entry, item in sorted(entries, key=lambda pair: pair[0].queued_at, reverse=True):
        for verdict in entry.verdicts:
            if verdict.metric == metric and verdict.fingerprint:
                scored[verdict.fingerprint].setdefault(item.id, (item, verdict))
                sources[verdict.fingerprint][entry.source] = None
    return Calibration(
        metric=metric,
        labelled=len(labelled),
        examples=len(labelled) - len(items),
        unscored=len(items) - len({id for ids in scored.values() for id in ids}),
        versions=[
            _version(metric, key, list(sources[key]), list(rows.values()), good)
            for key, rows in scored.items()
        ],
        pairs={names: agreement(pairs[names]) for names in sorted(pairs)},
        alpha=alpha(list(each.values()) for each in ratings),
        shared=sum(len(each) > 1 for each in ratings),
        disputes=_worst_first(Dispute(item, None, spread(item, metric)) for item in items),
    )


def _version(
    metric: str,
    fingerprint: str,
    sources: list[str],
    scored: list[tuple[ReviewItem, Verdict]],
    good: float,
) -> Version:
    rows = [(item, verdict.score, item.consensus(metric)) for item, verdict in scored]
    by_reviewer = defaultdict(list)
    for item, score, _ in rows:
        for name, rating in item.ratings(metric).items():
            by_reviewer[name].append((score, rating))
    classed = [(score, label >= good - TOLERANCE) for _, score, label in rows]
    floors = [verdict.floor for _, verdict in scored if verdict.floor is not None]
    current = floor_outcomes(classed, floors[:1])[0] if len(set(floors)) == 1 else None
    best = best_floor(classed)
    return Version(
        fingerprint=fingerprint,
        sources=sources,
        labels=agreement([(score, label) for _, score, label in rows]),
        sample=agreement([(score, label) for item, score, label in rows if item.sampled]),
        reviewers={name: agreement(by_reviewer[name]) for name in sorted(by_reviewer)},
        disputes=_worst_first(Dispute(i, score, abs(score - label)) for i, score, label in rows),
        current_floor=current,
        # No change is suggested that would sort every item as before.
        suggested_floor=current if current and best and current[1:] == best[1:] else best,
    )


def _worst_first(candidates: Iterable[Dispute]) -> list[Dispute]:
    return sorted((d for d in candidates if is_disputed(d.gap)), key=lambda d: (-d.gap, d.item.id))
