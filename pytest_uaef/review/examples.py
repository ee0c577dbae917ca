"""Labelled conversations become the examples of a rubric, in a new settings file."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from pytest_uaef.metrics.judged import Example
from pytest_uaef.metrics.registry import all_metrics
from pytest_uaef.models import to_plain
from pytest_uaef.review.agreement import level_of
from pytest_uaef.review.calibration import is_disputed, labelled_items, spread
from pytest_uaef.review.files import as_yaml, write_new
from pytest_uaef.review.item import ReviewError, ReviewItem, conversation
from pytest_uaef.review.queue import ReviewQueue
from pytest_uaef.settings import Settings
from pytest_uaef.settings.project import CONFIG_NAME
from pytest_uaef.settings.sources import read_config

# Every request carries every example, and one that is cut might lose what earned its level.
LONGEST_EXAMPLE = 4000


def write_examples(queue: ReviewQueue, metric: str, path: Path, count: int = 5) -> list[ReviewItem]:
    """Write the settings file again at `path`, with up to `count` more examples for the metric.

    The items that were used are returned, and are from then on left out of calibration.
    """
    if count < 1:
        raise ReviewError(f"{count} examples would change nothing. Ask for 1 or more.")
    items, settings = labelled_items(queue, metric)[metric], queue.store.settings
    verdicts = (each for item in items for entry in item.entries for each in entry.verdicts)
    known = all_metrics().get(metric)
    judged = any(each.judged and each.metric == metric for each in verdicts)
    if not ("examples" in known.defaults if known else judged):
        raise ReviewError(f"{metric} has no rubric, so it takes no examples.")
    data = _settings_file(settings, path)
    earlier = settings.options_for(metric).get("examples") or []
    texts = {each.get("text") for each in earlier if isinstance(each, dict)}
    reference = bool(known and "expected_output" in known.needs)
    chosen = list(islice(_examples(queue, metric, items, texts, reference), count))
    if not chosen:
        raise ReviewError(
            f"No labelled item can be a new example for {metric}: each is one already, is disputed "
            f"among its reviewers, or has over {LONGEST_EXAMPLE:,} characters. Label some more."
        )
    metrics = data["metrics"] = data.get("metrics") or {}
    examples = [*earlier, *(to_plain(example) for _, example in chosen)]
    metrics[metric] = (metrics.get(metric) or {}) | {"examples": examples}
    write_new(path, [as_yaml(data)])
    for item, _ in chosen:
        queue.mark_example(metric, item)
    return [item for item, _ in chosen]


def _settings_file(settings: Settings, new: Path) -> dict[str, Any]:
    current = settings.config or settings.root / CONFIG_NAME
    if not current.is_file():
        return {}
    if new.parent.resolve() != current.parent.resolve():
        raise ReviewError(f"{new}: put it beside {current}, whose paths start at that folder.")
    return read_config(current)


def _examples(
    queue: ReviewQueue, metric: str, items: list[ReviewItem], texts: set[Any], reference: bool
) -> Iterator[tuple[ReviewItem, Example]]:
    """One of each level before a second of any."""

    def usable(items: list[ReviewItem]) -> Iterator[tuple[ReviewItem, Example]]:
        for item in items:
            result, level = queue.result(item), level_of(item.consensus(metric))
            text, truth = conversation(result.trace), result.ground_truth
            if text and reference and truth and truth.expected_output:
                text += f"\n[expected] {truth.expected_output}"
            if 0 < len(text) <= LONGEST_EXAMPLE and text not in texts:
                texts.add(text)
                notes = (each.note for each in item.labels_for(metric).values() if each.note)
                yield item, Example(text=text, level=level, reason=" ".join(notes))

    agreed = [item for item in items if not is_disputed(spread(item, metric))]
    # The random sample is the only unbiased test of the new version, so it is spent last.
    for sampled in (False, True):
        levels = _by_level([item for item in agreed if item.sampled is sampled], metric)
        for turn in zip_longest(*map(usable, levels)):
            yield from filter(None, turn)


def _by_level(items: list[ReviewItem], metric: str) -> list[list[ReviewItem]]:
    """Those that the judge got most wrong come first."""

    def error(item: ReviewItem) -> float:
        label = item.consensus(metric)
        return abs(item.scores.get(metric, label) - label)

    levels = defaultdict(list)
    for item in sorted(items, key=lambda item: (-error(item), item.id)):
        levels[level_of(item.consensus(metric))].append(item)
    return list(levels.values())
