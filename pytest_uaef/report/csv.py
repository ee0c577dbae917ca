"""A run's scores as CSV, a row for each trial."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.trial import case_means
from pytest_uaef.report.content import Report
from pytest_uaef.report.text import printable
from pytest_uaef.report.transcript import ending

_COLUMNS = ("test", "case_id", "repeat", "outcome", "missed", "tags", "error", "cause")
# Where lists are parted by semicolons, a spreadsheet starts a new cell after each.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def spreadsheet(report: Report) -> Iterator[str]:
    """With a baseline, its mean for each case that was compared follows each score."""
    run, comparison = report.run, report.comparison
    names = [OVERALL, *report.infos]
    pairing = report.diagnoses.pairing
    before = {key: pairing.before[key] for key in pairing.shared} if pairing else {}
    sides = ["", "baseline_"] if comparison else [""]
    yield guarded_row([*_COLUMNS, *(side + name for name in names for side in sides)])
    for trial in run.trials:
        cells: list[str | float | None] = [trial.test, trial.case_id, trial.repeat, ending(trial)]
        cells += [" ".join(trial.missed), " ".join(trial.tags), trial.error]
        cells.append(report.cause_of(trial.key))
        means = case_means([before.get(trial.key, [])])
        for name in names:
            cells += [trial.score(name), means[name][0] if name in means else None][: len(sides)]
        yield guarded_row(cells)


def guarded_row(cells: Iterable[str | float | None]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(
        _FORMULA.sub(r"\1'", printable(cell)) if isinstance(cell, str) else cell for cell in cells
    )
    return line.getvalue()
