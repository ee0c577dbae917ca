"""People's names and street addresses: what a labelled one looks like, and where else it stands."""

import re
from collections.abc import Iterator, Set
from itertools import pairwise

from pytest_uaef.privacy.finding import Finding
from pytest_uaef.privacy.occurrences import FEW, follows_url_escape, occurrences, url_spellings
from pytest_uaef.privacy.view import readable

# Accents and the vowel signs of Indic and Thai scripts are not letters to `re`.
_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f\u0900-\u0eff])"
_WORD = re.compile(rf"(?<!{_LETTER})(?:{_LETTER}['\u2019](?={_LETTER}{{2}}))?{_LETTER}++")
_WITHOUT_SPACES = re.compile(r"[\u0e00-\u0eff\u2e80-\ud7af]")
_NOBODY = re.compile(
    r"none|null|nil|n/?a|str|string|text|true|false|unknown|undefined|optional|redacted|tbd|\W*"
    r"|[<\[{$].*|.*(?:@|://).*"
    r"|.*\b(?:required|must|should|cannot|blank|invalid|missing|empty|not|your|please)\b.*"
    r"|(?:the )?(?:\S+ ){0,2}(?:(?:first|last|full|given|family) name|address)\b(?: of .*|\.?)",
    re.IGNORECASE | re.DOTALL,
)
_LONGEST = 300
_ANYTHING = re.compile(r"\S(?:.*\S)?", re.DOTALL)
_ONLY_WORDS = re.compile(rf"(?:{_LETTER}++[ ,.'\u2019/-]{{0,2}}){{1,8}}")
_POSTAL = re.compile(r"[\d,]|\b(?:street|st|road|rd|avenue|ave|lane|drive|way|rue|via)\b", re.I)
_ADDRESS_LINE = re.compile(r"[^,;\n]+")
_TITLES = frozenset(["mr", "mrs", "ms", "miss", "mx", "dr", "prof", "jr", "sr", "ii", "iii", "and"])
_ORDINARY_WORDS = """
    al an april art august baker bank banks bell best bill black blue bob book brown bush camp can
    cash case chance chase chip close cook cross customer da dawn day de del den der di do down
    drew du early earnest east el faith field fields first ford frank free gene go gold good grace
    grant gray green grey guest guy hall he hill ho holder hope house hunt hunter ill in iris ivy
    jack jean job joy june key king la lane last law le lee light lily little long love low ma man
    march mark marks max may me miles min moon more my name new nick no north not of oh on or page
    park pat patience pay penny person post power price ray read reed rice rich rob rose ruby rush
    said sale sales self sharp short sky small snow so son south stone street strong sue summer
    sun test the to user van victor von wall ward way weeks well west white will win winter wise
    wood woods you young
"""
_ORDINARY = frozenset(_ORDINARY_WORDS.split())
_MONTHS = frozenset(["march", "april", "may", "june", "august"])
_DAY_AFTER = re.compile(r" (?:\d\d?(?:st|nd|rd|th)?|\d{4})\b")
_DAY_BEFORE = re.compile(r"\b\d\d?(?:st|nd|rd|th)?(?: of)? \Z")
_QUESTION = re.compile(r"(?:Will|May|Can|Do) (?:I|you|we|they|he|she|it|this|that|there)\b")
# An underscore with no word beyond it is Markdown's emphasis.
_IDENTIFIER_BEFORE = re.compile(r"(?<=\d)|(?<=[^\W_]_)|(?<=[^\W_]__)")
_IDENTIFIER_AFTER = re.compile(r"\d|_{1,2}[^\W_]")
_PLURAL = re.compile(r"e?s(?![^\W\d_])")

_BETWEEN_WORDS = re.compile(r"[ _./+-]|, |%20")


def any_text(value: str) -> re.Match[str] | None:
    """Match what a key such as `last_name` or `street` holds, unless it is a type or an error."""
    return None if len(value) > _LONGEST or _NOBODY.fullmatch(value) else _ANYTHING.search(value)


def written_name(value: str) -> re.Match[str] | None:
    """Match a name under a key that also holds logins and ids, such as `user_name`."""
    is_login = value.islower() and " " not in value
    return any_text(value) if not is_login and _ONLY_WORDS.fullmatch(value) else None


def first_and_last_name(value: str) -> re.Match[str] | None:
    """Match a name under a key that holds many other things, such as `customer`."""
    words = value.split()
    return written_name(value) if len(words) > 1 and all(map(str.istitle, words)) else None


def postal_address(value: str) -> re.Match[str] | None:
    """Match an address under a key that also holds hosts and wallets, such as `address`."""
    is_postal = (" " in value and _POSTAL.search(value)) or _WITHOUT_SPACES.search(value)
    return any_text(value) if is_postal and _WORD.search(value) else None


def words_of_name(text: str, start: int, end: int) -> list[Finding]:
    """Give each word its own finding, so that a name looks the same under any key."""
    words = _WORD.finditer(text, start, end)
    return [Finding("name", *word.span()) for word in words if word[0].lower() not in _TITLES]


class KnownPeople:
    """Finds the names and addresses that were labelled once, in any letter case."""

    def __init__(self) -> None:
        self._added: set[tuple[str, str]] = set()
        self._words: set[str] = set()
        self._phrases: dict[str, str] = {}
        # What a URL would spell in another way.
        self._written: dict[str, str] = {}

    def add(self, kind: str, value: str) -> None:
        if (kind, value) in self._added:
            return
        self._added.add((kind, value))
        written = readable(value)
        folded = _folded(written)
        if kind == "name" and not (written.isascii() and written.isalpha()):
            self._written[written] = kind
        if _WITHOUT_SPACES.search(value):
            self._phrases[folded] = kind
        elif kind == "name":
            self._words.add(folded)
        else:
            # A reply often repeats only the street, or puts the lines together in another way.
            lines = [line.strip() for line in _ADDRESS_LINE.findall(folded)]
            streets = [line for line in lines if " " in line and _POSTAL.search(line)]
            for phrase in (folded, *streets):
                if len(phrase) > 3 and not phrase.isdigit() and phrase not in _ORDINARY:
                    self._phrases[phrase] = kind
                    start = folded.find(phrase)
                    self._written[written[start : start + len(phrase)]] = kind

    def find(self, text: str) -> Iterator[Finding]:
        if not (self._words or self._phrases):
            return
        folded = _folded(text)
        encoded = url_spellings(self._written, text)
        phrases = {_folded(spelling): kind for spelling, kind in encoded.items()} | self._phrases
        for start, phrase in occurrences(folded, phrases.keys()):
            end = start + len(phrase)
            is_joined = text[start - 1 : start].isalnum() and not follows_url_escape(text, start)
            if not (is_joined or text[end : end + 1].isalnum()) or _WITHOUT_SPACES.search(phrase):
                yield Finding(phrases[phrase], start, end)
        spans = sorted(_whole_words(text, folded, self._words))
        for index, (start, end) in enumerate(spans):
            if _is_name_alone(text, start, end) or _has_neighbour(folded, spans, index):
                yield Finding("name", start, end)


def _folded(text: str) -> str:
    # The dotted capital I is the one letter whose lower case is longer.
    return text.replace("\u0130", "i").lower().replace("\u2019", "'")


def _whole_words(text: str, folded: str, words: Set[str]) -> Iterator[tuple[int, int]]:
    for start, word in _words_and_beginnings(folded, words):
        end = start + len(word)
        if text[start - 1 : start].isalpha() and not follows_url_escape(text, start):
            continue
        if not text[end : end + 1].isalpha() or _is_family(text, start, end):
            yield start, end


def _words_and_beginnings(folded: str, words: Set[str]) -> Iterator[tuple[int, str]]:
    if len(words) <= FEW:
        yield from occurrences(folded, words)
        return
    for match in _WORD.finditer(folded):
        start, word = match.start(), match[0]
        if follows_url_escape(folded, start + 1):
            start, word = start + 1, word[1:]
        stems = {word, word.removesuffix("s"), word.removesuffix("es")}
        yield from ((start, stem) for stem in stems & words)


def _is_family(text: str, start: int, end: int) -> bool:
    """Tell "the Smiths" from a word that only begins like a short name, such as "Does"."""
    if not (text[start].isupper() and _PLURAL.match(text, end)):
        return False
    return end - start > 3 or text.endswith(("the ", "The "), 0, start)


def _is_name_alone(text: str, start: int, end: int) -> bool:
    """Tell a name from an initial, an ordinary word, and a part of a name such as `mark_done`."""
    word = text[start:end]
    if len(word) == 1 or _IDENTIFIER_AFTER.match(text, end):
        return False
    if _IDENTIFIER_BEFORE.match(text, start) and not follows_url_escape(text, start):
        return False
    if word.lower() not in _ORDINARY:
        return True
    is_date = word.lower() in _MONTHS and (
        _DAY_AFTER.match(text, end) or _DAY_BEFORE.search(text, max(0, start - 9), start)
    )
    return not (word.islower() or is_date or _QUESTION.match(text, start))


def _has_neighbour(text: str, spans: list[tuple[int, int]], index: int) -> bool:
    """Tell whether another word of a name is next to this one, as in `will smith` or `mia_li`."""
    near = spans[max(0, index - 1) : index + 2]
    return any(
        _BETWEEN_WORDS.fullmatch(text, end, start) and text[first:end] != text[start:last]
        for (first, end), (start, last) in pairwise(near)
    )
