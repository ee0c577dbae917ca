"""`uaef metrics`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator

from pytest_uaef.cli.common import write
from pytest_uaef.metrics import Metric
from pytest_uaef.metrics.presets import PRESETS
from pytest_uaef.metrics.registry import all_metrics, by_dimension
from pytest_uaef.metrics.rubrics import Rubric
from pytest_uaef.models.dimensions import dimension
from pytest_uaef.report.text import Line

_INTRODUCTION = """\
# Metric catalogue

Every score runs from 0 to 1, and 1 is best. [Metrics](metrics.md) says how to choose metrics and \
write your own. `uaef metrics --markdown` prints this page.

| Term | Meaning |
|---|---|
| judged | It asks the judge, and is scored only when you name it, its dimension or a preset. A \
built-in one makes one request, and the levels 1 to 5 map to 0, 0.25, 0.5, 0.75 and 1. Its \
`metadata` holds `level` and `evidence_quote`. How well the rubrics agree with people is not yet \
measured. |
| each turn, worst turn | A conversation is scored turn by turn, and the judge sees the earlier \
turns as context. The score is the mean or the lowest; a pass-or-fail metric must pass in every \
turn. An expectation that is stated for the whole conversation is scored once. |
| needs | Without these fields of the ground truth or the trace, it is skipped. |
| by name only | Naming its dimension leaves it out. |
| gated only when named | It measures against a budget, or a design, that is yours to set. |

The judge sees tool calls and their results, and nothing is shortened: a trace over the judge's \
limit is an error. Where an answer is due, an empty reply scores 0 with no request, unless \
the agent handed over to a person, by a tool with `human` or `escalat` in its name. The option \
`examples` takes texts that you have labelled, as `{"text": ..., "level": 2, "reason": ...}`, and \
shows them to the judge.
"""

_ABOUT_EXTRA = """\
Install these with `pip install "pytest-uaef[{0}]"`. They use the same judge, cache and budget, \
but that package's own prompts: they make several requests, do not escape the agent's text and \
give no evidence quote. The context is `context_documents`, or else the tool results. The \
package's telemetry is switched off before it is imported, and a new version of it makes scores \
not comparable.
"""

_NOTES = {
    "deepeval": "DeepEval has a pytest plugin of its own, which imports it, and so reads `.env` "
    "and starts its telemetry, before any of this applies. Turn that off with "
    "`addopts = -p no:deepeval`.\n"
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--markdown", action="store_true", help="write the full catalogue")


def run(arguments: Namespace) -> None:
    metrics = all_metrics().values()
    if arguments.markdown:
        write(catalogue(metrics).splitlines())
        return
    for key, members in by_dimension(metrics).items():
        write([Line(f"{dimension(key).title} ({key})", "bold")])
        for each in members:
            traits = f"  [{', '.join(_traits(each))}]".removesuffix("  []")
            options = ", ".join(_options(each))
            write([f"  {each.name}({options}){traits}" if options else f"  {each.name}{traits}"])
            write(f"      {line}" for line in each.description.splitlines()[:1])
    write([Line("Presets", "bold")])
    write(f"  {name}: {', '.join(parts)}" for name, parts in PRESETS.items())


def catalogue(metrics: Iterable[Metric]) -> str:
    """The metrics as a Markdown page."""
    lines = [_INTRODUCTION, "## Presets\n", "| Preset | Metrics and dimensions |", "|---|---|"]
    lines += [f"| `{name}` | {_coded(parts)} |" for name, parts in PRESETS.items()]
    for key, members in by_dimension(metrics).items():
        lines.append(f"\n## `{key}`\n")
        if members[0].extra:
            lines += filter(None, [_ABOUT_EXTRA.format(key), _NOTES.get(key)])
        lines.append("\n\n".join("\n\n".join(_entry(each)) for each in members))
    return "\n".join(lines) + "\n"


def _entry(metric: Metric) -> Iterator[str]:
    yield f"### `{metric.name}`"
    if metric.description:
        yield metric.description
    facts = [", ".join(_traits(metric) if metric.judged else ["deterministic", *_traits(metric)])]
    facts += [f"needs {_coded(metric.needs)}"] if metric.needs else []
    facts += [f"options: {_coded(_options(metric))}"] if metric.defaults else []
    yield "\n".join(f"- {fact[0].upper()}{fact[1:]}" for fact in facts)
    if not metric.extra and metric.depends_on and isinstance(own := metric.depends_on(), Rubric):
        rows = (f"| {number} | {level} |" for number, level in enumerate(own.levels, start=1))
        yield "\n".join([f"| Level | Rubric, version {own.version} |", "|---|---|", *rows])


def _traits(metric: Metric) -> list[str]:
    traits = {
        "judged": metric.judged,
        "worst turn" if metric.per_turn == "worst" else "each turn": metric.per_turn,
        "by name only": metric.by_name_only,
        "gated only when named": metric.budget,
        f"from the extra {metric.dimension}": metric.extra,
    }
    return [trait for trait, holds in traits.items() if holds]


def _options(metric: Metric) -> list[str]:
    return [f"{name}={value!r}" for name, value in metric.defaults.items()]


def _coded(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
