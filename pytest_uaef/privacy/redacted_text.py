"""What `find_pii` would have found in a text before it was redacted."""

from collections.abc import Iterator, Mapping

from pytest_uaef.privacy.finding import PEOPLE_KINDS, PLACEHOLDER, placeholder_label
from pytest_uaef.privacy.scanner import find_pii, scanner_for

# No label gives a value one of these kinds, so its placeholder stands for something of this shape.
_EXAMPLES = {"EMAIL": "a@example.com", "IBAN": "GB82WEST12345698765432"}
_PEOPLE = tuple(map(placeholder_label, PEOPLE_KINDS))
# How far before a number a word can say that it is harmless.
_CONTEXT = 48


def kinds_in(text: str, patterns: Mapping[str, str] | None = None) -> Iterator[str | None]:
    """Yield the kind of each finding, and None for each that the placeholders leave open."""
    placeholder = scanner_for(patterns).placeholder
    examples = set()
    restored, done = "", 0
    for found in placeholder.finditer(text):
        label = PLACEHOLDER.sub(r"\1", found[0])
        restored += text[done : found.start()]
        done = found.end()
        if label in _EXAMPLES:
            examples.add((len(restored), len(restored) + len(_EXAMPLES[label])))
        restored += _EXAMPLES.get(label, found[0])
        # A pattern that was added since may match what any placeholder replaced.
        if patterns or label not in (*_EXAMPLES, *_PEOPLE):
            yield None
    restored += text[done:]
    for kind, start, end in find_pii(restored, patterns):
        if (start, end) in examples:
            is_sure = placeholder_label(kind) in _EXAMPLES
            examples.remove((start, end))
        elif any(example in restored[start:end] for example in _EXAMPLES.values()):
            is_sure = not done
        else:
            is_sure = not placeholder.search(restored, max(0, start - _CONTEXT), start)
        yield kind if is_sure else None
    yield from (None for _ in examples)
