"""The value that follows a label in text, with or without quotes."""

import re

from pytest_uaef.privacy.finding import Finding
from pytest_uaef.privacy.labels import HEADER, SCHEME, WRAPPERS, Label

BEFORE_VALUE = (
    rf"""[ \t]{{0,8}}(?:\{{\s{{0,40}}\\*["'](?:{"|".join(WRAPPERS)})\\*["']: ?)?"""
    r"(?P<list>\[\s{0,40})?"
)
# Not the quote that closes a prompt, as in input("Password: ").
OPENING_QUOTE = re.compile(
    r"""(\\{0,15})(["'`])(?![,:]\s|[,:]\\*"|[\])}]*+[\r\n\0]|[\])}]++(?:[\s,"\\]|$))"""
)
_BARE = re.compile(r"""(?!=)(?:[^\s"'`\\\0,;&()\[\]{}<>]++|[,;&](?=\w)(?![\w-]{1,40}+[=:]))++""")
_BARE_HEADER = re.compile(rf"""{SCHEME.pattern}{_BARE.pattern}|(?:[^\s"'\\\0]|(?<=;) )++""")
_LINE_END = re.compile(r"""[\r\n\0"\\]|'(?!\w)|$""")
_CAPITALISED = r"[^\W\d_a-z](?:[^\W\d_]|['-](?=[^\W\d_]{2}))*+(?![\w(]| ?[:=])"
_BARE_BY_KIND = {
    "credential": _BARE,
    "date_of_birth": _BARE,
    "name": re.compile(
        rf"{_CAPITALISED}(?:(?:(?<=\b\w)\.|(?<=\b[DM][rs])\.|(?<=\bMrs)\.)?"
        rf"(?: [a-z]{{2,3}}(?<=de|da|di|an|on|er|la|al))?? {_CAPITALISED}){{0,4}}"
        rf"|[^\W\d_]++(?: [^\W\d_]++)?(?=&|{_LINE_END.pattern})"
    ),
    "address": re.compile(
        r"""(?=[^\Wa-z])(?:(?!\. [A-Z][a-z]* [a-z]|,? [\w-]{1,30}+[=:]| (?:and|but) )"""
        r"""[^\r\n\0"\\<>|;&(){}*!?]){1,160}(?<![ ,])"""
    ),
}
_YAML_BLOCK = re.compile(r'[|>][+-]?\n( +)(?P<lines>[^\n\0"]*(?:\n\1[^\n\0"]*){0,100})')
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z'-]*[:!?]?")
_SOURCE_CODE = re.compile(r"[A-Za-z_.]{1,80}+[(\[]|self\.|\$[({]")


def closing_quote(text: str, opening: re.Match[str]) -> int:
    """Find where a quoted value ends. One that was cut short ends with its string."""
    depth = len(opening[1]) + 1
    for quote in re.compile(rf"(?<!\\)(\\*+){opening[2]}|\0").finditer(text, opening.end()):
        if quote[1] is None:
            return quote.start()
        # At each depth of JSON in JSON, a backslash of the value itself is written twice as long.
        extra = len(quote[1]) % (2 * depth)
        if extra < depth:
            return quote.end() - 1 - extra
    return len(text)


def read_bare(label: Label, name: str, sign: str, text: str, start: int) -> list[Finding]:
    """Read the value without quotes that follows `name` and `sign`."""
    # Phone numbers and the like hold spaces. numbers.py reads them together with their label.
    pattern = _BARE_HEADER if label is HEADER else _BARE_BY_KIND.get(label.kind)
    if not pattern or _SOURCE_CODE.match(text, start):
        return []
    if block := _YAML_BLOCK.match(text, start):
        return label.find(text, *block.span("lines"))
    bare = pattern.match(text, start, start + 4096)
    value = bare[0].rstrip(".*") if bare else ""
    end = start + len(value)
    # "The password is wrong" and "Password: must be long" are sentences.
    in_sentence = sign[0].isalpha() or (sign != "=" and not _LINE_END.match(text, end))
    is_word = value.islower() if label.kind == "name" else _PLAIN_WORD.fullmatch(value)
    if value == name or (in_sentence and is_word):
        return []
    return label.find(text, start, end)
