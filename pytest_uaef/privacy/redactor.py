"""Redacted copies of plain JSON data."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any, get_args

from pytest_uaef._util.json import is_deeper_than
from pytest_uaef.privacy.finding import Finding, placeholder_label, replaced
from pytest_uaef.privacy.known import KnownValues
from pytest_uaef.privacy.labels import WRAPPERS, Label, label_for
from pytest_uaef.privacy.scanner import Scanner, scanner_for
from pytest_uaef.privacy.view import View, unescaped

# Copying one stays well inside Python's recursion limit.
_DEEPEST_DOCUMENT = 49
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?")
_JSON_START = re.compile(r'\s*[\[{"]')
_JSON_OUTSIDE_STRINGS = re.compile(r"(?:[-+.,:\[\]{}\s\deE]|true|false|null)*+")


class Redactor:
    """Replaces personal data and credentials with placeholders such as `[EMAIL_1]`.

    Use one for each result: equal values get equal placeholders in all that it redacts. A value
    that only a label reveals is not known to earlier calls, so pass a whole result at once.
    `counts` holds the number of distinct values replaced, by kind.
    """

    def __init__(self, patterns: Mapping[str, str] | None = None) -> None:
        self._scanner = scanner_for(patterns)
        self._known = KnownValues()
        self._placeholders = _Placeholders()
        self.counts = self._placeholders.counts

    def redact(self, plain: Any) -> Any:
        """A redacted copy of JSON data, or of a string. A number that is replaced becomes text."""
        return _Redaction(self._scanner, self._known, self._placeholders).run(plain)


class _Placeholders:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.taken: set[str] = set()
        self._given: dict[str | tuple[str], str] = {}
        self._last_numbers: dict[str, int] = {}
        self._first_types: dict[str, bool] = {}

    def for_whole(self, kind: str, value: str | float) -> str:
        """5550100 and "5550100" are different arguments. The first seen is the one in sentences."""
        text, is_text = unescaped(_as_text(value)), isinstance(value, str)
        is_first = self._first_types.setdefault(text, is_text) is is_text
        return self.for_value(kind, text if is_first else (text,))

    def for_value(self, kind: str, value: str | tuple[str]) -> str:
        if value not in self._given:
            label = placeholder_label(kind)
            number = self._last_numbers.get(label, 0) + 1
            while (placeholder := f"[{label}_{number}]") in self.taken:
                number += 1
            self._last_numbers[label] = number
            self._given[value] = placeholder
            self.counts[kind] += 1
        return self._given[value]


class _Redaction:
    """One call: gather the distinct strings, scan them together, then copy the data."""

    def __init__(self, scanner: Scanner, known: KnownValues, placeholders: _Placeholders) -> None:
        self._scanner = scanner
        self._known = known
        self._placeholders = placeholders
        self._strings: dict[str, None] = {}
        self._labels: dict[str, Label | None] = {}
        self._documents: dict[str, Any] = {}
        self._findings: dict[str, list[Finding]] = {}
        self._changing: set[str] = set()
        self._rewritten: dict[str, str] = {}

    def run(self, plain: Any) -> Any:
        self._gather(plain, None)
        self._scan()
        while self._open_documents():
            self._scan()
        self._changing = {*self._findings, *self._documents}
        return self._copy(plain, None)

    def _gather(self, node: Any, label: Label | None) -> None:
        strings, labels = self._strings, self._labels
        if isinstance(node, dict):
            for key, item in node.items():
                if key not in labels:
                    labels[key] = label_for(key)
                    strings[key] = None
                own = label if label and key in WRAPPERS else labels[key]
                if own is None and type(item) is str:
                    strings[item] = None
                else:
                    self._gather(item, own)
        elif isinstance(node, list):
            for item in node:
                self._gather(item, label)
        else:
            if isinstance(node, str):
                strings[node] = None
            if label and (part := self._labelled_part(node, label)):
                self._known.add(label.kind, part)

    def _labelled_part(self, value: Any, label: Label) -> str | None:
        text = _as_text(value)
        part = text and not self._scanner.placeholder.search(text) and label.locate(text)
        return part[0] if part else None

    def _scan(self) -> None:
        strings = [string for string in self._strings if string not in self._documents]
        view = View(strings, self._scanner.placeholder)
        self._placeholders.taken.update(view.placeholders)
        self._findings = view.by_string(self._scanner.find(view.text, self._known))

    def _open_documents(self) -> bool:
        """Parse the JSON strings that a placeholder might break. Others keep their layout."""
        opened = False
        for text, findings in self._findings.items():
            if _JSON_START.match(text) and any(_may_break_json(text, each) for each in findings):
                try:
                    document = json.loads(text)
                except (ValueError, RecursionError):
                    continue
                if not is_deeper_than(_DEEPEST_DOCUMENT, document):
                    self._documents[text] = document
                    self._gather(document, None)
                    opened = True
        return opened

    def _copy(self, node: Any, label: Label | None) -> Any:
        if isinstance(node, dict):
            return self._copy_dict(node, label)
        if isinstance(node, list):
            return [self._copy(item, label) for item in node]
        if label and (part := self._labelled_part(node, label)) and part == _as_text(node):
            return self._placeholders.for_whole(label.kind, node)
        if isinstance(node, str):
            return self._rewrite(node)
        if kind := self._known.kind_of_number(_as_text(node)):
            return self._placeholders.for_whole(kind, node)
        return node

    def _copy_dict(self, node: dict[str, Any], label: Label | None) -> dict[str, Any]:
        changing, labels, fields = self._changing, self._labels, _model_fields()
        copy = {}
        for key, item in node.items():
            own = label if label and key in WRAPPERS else labels[key]
            new_key = key
            if key in changing and key not in fields:
                new_key = self._rewrite(key)
                while new_key != key and (new_key in copy or new_key in node):
                    new_key += "'"
            may_change = own or type(item) is not str or item in changing
            if may_change and not (key in fields and _is_structure(key, item)):
                item = self._copy(item, own)
            copy[new_key] = item
        return copy

    def _rewrite(self, text: str) -> str:
        if text in self._rewritten:
            return self._rewritten[text]
        findings = self._findings.get(text, ())
        if text in self._documents:
            new = json.dumps(self._copy(self._documents[text], None), ensure_ascii=text.isascii())
        elif findings and findings[0][1:] == (0, len(text)):
            new = self._placeholders.for_whole(findings[0].kind, text)
        else:
            new = replaced(text, findings, self._placeholder_in_text)
        self._rewritten[text] = new
        return new

    def _placeholder_in_text(self, kind: str, text: str) -> str:
        return self._placeholders.for_value(kind, self._known.spelt_as(text))


def _as_text(value: Any) -> str:
    """Empty for what cannot be anybody's number, such as a score, a price or a flag."""
    if isinstance(value, str):
        return value
    is_long_and_whole = type(value) in (int, float) and 100 <= value < 10**20 and value % 1 == 0
    return str(int(value)) if is_long_and_whole else ""


def _may_break_json(text: str, finding: Finding) -> bool:
    _, start, end = finding
    value = text[start:end]
    if '"' in value or "\\" in value or text[start - 1] == "\\":
        return True
    is_whole_string = text[start - 1] == '"' and text[end : end + 1] in '"\\'
    if is_whole_string and any(map(str.isalnum, value)):
        return False
    return bool(_JSON_OUTSIDE_STRINGS.fullmatch(value))


def _is_structure(key: str, value: Any) -> bool:
    """Whether a model needs its field's value as it is, even if that is also a password."""
    if key == "timestamp":
        return isinstance(value, str) and bool(_TIMESTAMP.fullmatch(value))
    if key in ("role", "status"):
        return value in _model_fields()[key]
    return type(value) in (int, float) and key != "result"


@cache
def _model_fields() -> dict[str, tuple[Any, ...]]:
    """The names of our models' fields, with the choices of those that have some."""
    from pytest_uaef.models import case, result, trace
    from pytest_uaef.models.base import Model

    return {
        name: get_args(field.annotation)
        for module in (case, result, trace)
        for model in vars(module).values()
        if isinstance(model, type) and issubclass(model, Model)
        for name, field in model.model_fields.items()
    }
