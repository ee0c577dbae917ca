"""Redacted copies of plain JSON data."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from pytest_uaef._util.json import is_deeper_than
from pytest_uaef.privacy.finding import PEOPLE_KINDS, Finding, merged, placeholder_label, replaced
from pytest_uaef.privacy.known import KnownValues
from pytest_uaef.privacy.labels import Label
from pytest_uaef.privacy.linear import compile_linear
from pytest_uaef.privacy.numbers import is_card_under
from pytest_uaef.privacy.scanner import Scanner, scanner_for
from pytest_uaef.privacy.structure import (
    SIGNS,
    is_metric_key,
    is_structure,
    labelled_cells,
    labels_of_fields,
    labels_of_items,
    model_fields,
    names_tool_or_metric,
)
from pytest_uaef.privacy.view import View, ascii_bytes, unescaped

# Copying one stays well inside Python's recursion limit.
_DEEPEST_DOCUMENT = 49
# A number up to here is replaced only where it is labelled.
_SMALL = 10**7
_NUMBERS = (int, float, bool)
# DynamoDB's map and list, whose items stand under the key before.
_CONTAINERS = ("M", "L")
_JSON_START = re.compile(r'\s*[\[{"]')
_JSON_OUTSIDE_STRINGS = re.compile(r"(?:[-+.,:\[\]{}\s\deE]|true|false|null)*+")


class RedactedValue(NamedTuple):
    """`is_number`: where its placeholder is a whole JSON value, that was a number."""

    text: str
    is_number: bool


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

    def values(self) -> dict[str, RedactedValue]:
        """The real value of each placeholder given so far."""
        return self._placeholders.values()


class _Placeholders:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.taken: set[str] = set()
        self._given: dict[str | tuple[str], str] = {}
        self._last_numbers: dict[str, int] = {}
        self._first_types: dict[str, bool] = {}

    def values(self) -> dict[str, RedactedValue]:
        values = {}
        for value, placeholder in self._given.items():
            text, is_first = (value, True) if isinstance(value, str) else (value[0], False)
            values[placeholder] = RedactedValue(text, self._first_types.get(text, True) != is_first)
        return values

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
        self._people: dict[str, list[Finding]] = {}
        self._without_findings: set[str] = set()
        self._documents: dict[str, Any] = {}
        self._findings: dict[str, list[Finding]] = {}
        self._changing: set[str] = set()
        self._rewritten: dict[str, str] = {}
        self._in_text: dict[str, str] = {}

    def run(self, plain: Any) -> Any:
        self._gather(plain, "", None)
        self._scan()
        while self._open_documents():
            self._scan()
        self._changing = {*self._findings, *self._documents}
        return self._copy(plain, "", None)

    def _gather(self, node: Any, key: str, label: Label | None, in_list: bool = False) -> None:
        """Collect the strings of `node`, which stands under `key`, and learn what is labelled."""
        strings = self._strings
        if isinstance(node, dict):
            labels = labels_of_fields(node, key, label)
            for own_key, item in node.items():
                strings[own_key] = None
                if type(item) is str and own_key not in labels:
                    strings[item] = None
                elif type(item) not in _NUMBERS or item > _SMALL or own_key in labels:
                    parent = key if own_key in _CONTAINERS else own_key
                    self._gather(item, parent, labels.get(own_key))
            if "columns" in node:
                self._gather_table(node)
        elif isinstance(node, list):
            self._gather_list(node, key, label, in_list)
        else:
            self._gather_value(node, key, label)

    def _gather_list(self, node: list[Any], key: str, label: Label | None, in_list: bool) -> None:
        paired = labels_of_items(node, in_list)
        for index, item in enumerate(node):
            self._gather(item, key, paired.get(index, label), True)
        if node and isinstance(node[0], list):
            self._gather_table(node)
        elif _is_command(node):
            # Only the whole command shows which of its arguments is a password.
            self._strings[shlex.join(node)] = None

    def _gather_table(self, node: dict[str, Any] | list[Any]) -> None:
        for cell, label in labelled_cells(node):
            self._gather_value(cell, "", label)

    def _gather_value(self, value: Any, key: str, label: Label | None) -> None:
        if isinstance(value, str):
            self._strings[value] = None
        if label and label.kind in PEOPLE_KINDS:
            self._learn_people(value, label)
        elif label and (part := self._labelled_part(value, label)):
            self._known.add(label.kind, part)
        elif type(value) in (int, float) and value > 1e12 and is_card_under(key, _as_text(value)):
            self._known.add("credit_card", _as_text(value))

    def _learn_people(self, value: Any, label: Label) -> None:
        if isinstance(value, str) and value not in self._people:
            is_redacted = self._scanner.placeholder.search(value)
            if not is_redacted and (findings := label.find(value, 0, len(value))):
                self._people[value] = findings
                for kind, start, end in findings:
                    self._known.add(kind, value[start:end])

    def _labelled_part(self, value: Any, label: Label) -> str | None:
        text = _as_text(value)
        part = text and not self._scanner.placeholder.search(text) and label.locate(text)
        return part[0] if part else None

    def _scan(self) -> None:
        strings = [string for string in self._strings if string not in self._documents]
        view = View(strings, self._scanner.placeholder)
        self._placeholders.taken.update(view.placeholders)
        self._findings = view.by_string(self._scanner.find(view.text, self._known))
        for text, findings in self._people.items():
            self._findings[text] = merged([*self._findings.get(text, ()), *findings])
        for text, findings in self._findings.items():
            for kind, start, end in findings:
                if kind not in PEOPLE_KINDS:
                    self._known.note_kind(self._known.spelt_as(text[start:end]), kind)

    def _open_documents(self) -> bool:
        """Parse the JSON strings that need it. Others keep their layout."""
        opened = False
        for text in list(filter(_JSON_START.match, self._strings)):
            if text in self._documents or not self._needs_parsing(text):
                continue
            try:
                document = json.loads(text)
            except (ValueError, RecursionError):
                continue
            if not is_deeper_than(_DEEPEST_DOCUMENT, document):
                self._documents[text] = document
                if text not in self._findings:
                    self._without_findings.add(text)
                self._gather(document, "", None)
                opened = True
        return opened

    def _needs_parsing(self, text: str) -> bool:
        """Tell whether a placeholder might break the JSON, or its structure label a value."""
        if any(_may_break_json(text, each) for each in self._findings.get(text, ())):
            return True
        return bool(_signs().search(ascii_bytes(text)))

    def _copy(self, node: Any, key: str, label: Label | None, in_list: bool = False) -> Any:
        if isinstance(node, dict):
            return self._copy_dict(node, key, label)
        if isinstance(node, list):
            paired = labels_of_items(node, in_list)
            return [
                self._copy(item, key, paired.get(i, label), True) for i, item in enumerate(node)
            ]
        if label and label.kind not in PEOPLE_KINDS:
            part = self._labelled_part(node, label)
            if part and part == _as_text(node):
                return self._placeholders.for_whole(label.kind, node)
        if isinstance(node, str):
            return self._rewrite(node)
        if kind := self._known.kind_of_number(_as_text(node)):
            return self._placeholders.for_whole(kind, node)
        return node

    def _copy_dict(self, node: dict[str, Any], parent: str, label: Label | None) -> dict[str, Any]:
        changing = self._changing
        labels = labels_of_fields(node, parent, label)
        copy: dict[str, Any] = {}
        for key, item in node.items():
            new_key = self._copy_key(key, node, parent, copy) if key in changing else key
            if key in labels:
                item = self._copy_field(node, parent, key, labels[key])
            elif type(item) is str:
                if item in changing:
                    item = self._copy_field(node, parent, key, None)
            elif type(item) is dict:
                item = self._copy_dict(item, key, None)
            elif type(item) not in _NUMBERS or item > _SMALL:
                item = self._copy_field(node, parent, key, None)
            copy[new_key] = item
        return copy

    def _copy_key(self, key: str, node: dict[str, Any], parent: str, copy: dict[str, Any]) -> str:
        if key in model_fields() or (
            is_metric_key(parent, node[key]) and self._has_only_names(key)
        ):
            return key
        new_key = self._rewrite(key)
        while new_key != key and (new_key in copy or new_key in node):
            new_key += "'"
        return new_key

    def _copy_field(self, node: dict[str, Any], parent: str, key: str, label: Label | None) -> Any:
        item = node[key]
        is_kept = key in model_fields() and (
            is_structure(key, item)
            or (names_tool_or_metric(node, parent, key) and self._has_only_names(item))
        )
        return item if is_kept else self._copy(item, key, label)

    def _has_only_names(self, text: Any) -> bool:
        findings = isinstance(text, str) and self._findings.get(text)
        return bool(findings and all(each.kind in PEOPLE_KINDS for each in findings))

    def _rewrite(self, text: str) -> str:
        if text in self._rewritten:
            return self._rewritten[text]
        findings = self._findings.get(text, ())
        if text in self._documents:
            copy = self._copy(self._documents[text], "", None)
            is_same = text in self._without_findings and copy == self._documents[text]
            new = text if is_same else json.dumps(copy, ensure_ascii=text.isascii())
        elif findings and findings[0][1:] == (0, len(text)):
            new = self._placeholders.for_whole(self._known.kind_of(text, findings[0].kind), text)
        else:
            new = replaced(text, findings, self._placeholder_in_text)
        self._rewritten[text] = new
        return new

    def _placeholder_in_text(self, kind: str, text: str) -> str:
        if text not in self._in_text:
            value = self._known.spelt_as(text)
            kind = self._known.kind_of(value, kind)
            self._in_text[text] = self._placeholders.for_value(kind, value)
        return self._in_text[text]


def _is_command(items: list[Any]) -> bool:
    is_text = bool(items) and type(items[0]) is str and all(type(item) is str for item in items)
    return is_text and any(item.startswith("-") for item in items)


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


@cache
def _signs() -> Any:
    return compile_linear(SIGNS.encode())
