"""The report as one HTML file that needs no server and no network.

Each case's view is rendered here and packed. The browser inflates only the one that is opened.
"""

import zlib
from base64 import b64encode
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from pytest_uaef.diagnosis.causes import root_causes
from pytest_uaef.diagnosis.distribution import by_dimension, safety_flags, spreads
from pytest_uaef.diagnosis.recommendations import recommendations
from pytest_uaef.models import CaseKey
from pytest_uaef.report.case_list import CaseList
from pytest_uaef.report.content import Report, design_parts
from pytest_uaef.report.pages import environment
from pytest_uaef.report.text import printable, truncate

PACKED_BYTES = 8_000_000
_BLOCK_CHARACTERS = 500_000
_LEFT_OUT = "The transcript is left out, to keep this file small. `uaef show RUN CASE` prints it."


def html(report: Report) -> Iterator[str]:
    cases = CaseList(report)
    template = environment().get_template("report.html")
    return template.generate(sections(report), cases=_Packed(cases), links=_Anchors(cases))


def sections(report: Report) -> dict[str, Any]:
    """What the templates of a run's sections draw. They also need `links`, as in `_Anchors`."""
    run, comparison = report.run, report.comparison
    return {
        "report": report,
        "run": run,
        "comparison": comparison,
        "dimensions": by_dimension(run),
        "spreads": spreads(run),
        "spreads_before": spreads(comparison.baseline) if comparison else {},
        "root_causes": root_causes(run),
        "safety_flags": safety_flags(run),
        "design": design_parts(run.agent_design),
        "advice": [(each, recommendations(each, report.infos)) for each in report.ranked_diagnoses],
    }


class _Anchors:
    """The addresses of a section, a case, and a search of the cases."""

    def __init__(self, cases: CaseList) -> None:
        self._places = cases.places

    def section(self, name: str) -> str:
        return f"#{name}"

    def case(self, key: CaseKey) -> str:
        return f"#case/{self._places[key] + 1}"

    def search(self, words: str) -> str:
        return f"#cases/{quote(words)}"


class _Packed:
    """For each case a row for the list, and its view in one of the `blocks`."""

    def __init__(self, cases: CaseList) -> None:
        self.rows: list[list[Any]] = []
        self.blocks: list[Markup] = []
        self.left_out = 0
        pending: list[str] = []
        waiting = packed = 0
        for place, key in enumerate(cases.places, start=1):
            omit = packed > PACKED_BYTES
            self.left_out += omit
            (now, _), view = cases.view(key, _LEFT_OUT if omit else None)
            question = truncate(" ".join(now.question[:400].split()), 120)
            tags = list(map(printable, now.trial.tags))
            self.rows.append([*cases.row(key), question, tags, len(self.blocks), len(pending)])
            pending.append(view)
            waiting += len(view)
            if waiting > _BLOCK_CHARACTERS or place == len(cases.places):
                # No view holds a NUL: control characters are spelt out.
                block = b64encode(zlib.compress("\0".join(pending).encode())).decode()
                self.blocks.append(Markup(block))
                pending, waiting, packed = [], 0, packed + len(block)
