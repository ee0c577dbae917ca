"""What code can be sure is wrong with a simulated user's message."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal

_SPEAKER = re.compile(
    r"^\W*(?:assistant|agent|ai|bot|system|user|customer)[\s*]*[:\]]|</?(?:turn|brief)\b",
    re.MULTILINE,
)
_AGENTS_WORDS = re.compile(
    r"how (?:can|may) i (?:help|assist)|anything else i can (?:help|assist|do for)"
    r"|(?:happy|glad|here) to (?:help|assist) you\b|\bas an ai\b"
    r"|thanks?(?: you)? for (?:contacting|calling|choosing) us"
    r"|(?:provide|give|tell|share|confirm)(?: me)?(?: with)? your (?:order|account|booking) "
    r"(?:number|id)\b"
)
# A user may well repeat a short reply, such as "Yes, thank you."
_SHORTEST_ECHO = 6

_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_WORD = re.compile(r"[a-z\d]+(?:[-_][a-z\d]+)*")
# Such as 2nd, 3pm, 10kg, 30-day and 2024-05-01: a number, and no id.
_AMOUNT = re.compile(r"[\d_-]+[a-z_-]*")
_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?")
_GROUPS = re.compile(r"\d+(?:[-./, ()]{1,2}\d+)*")
_NAMES_A_NUMBER = re.compile(
    r"(?:[#$€£¥]|\b(?:number|id|account|ticket|code|pin)(?: is)?:?|\b(?:my|the|for) order) ?$"
)
_MOST_GROUPS = 8


def role_swap(message: str, replies: Sequence[str], brief: str) -> str | None:
    """Say how the message speaks as the agent, if it does. What the `brief` asks for is allowed."""
    said, brief = _folded(message), _folded(brief)
    if any(found[0] not in brief for found in _SPEAKER.finditer(said)):
        return "it has a speaker's label, and must be the user's words alone"
    words, echoes = said.split(), (_folded(each).split() for each in replies)
    # A model that copies the conversation puts the user's earlier words first.
    if any(len(echo) >= _SHORTEST_ECHO and words[-len(echo) :] == echo for echo in echoes):
        return "it repeats the agent's reply, and must be the user's own"
    for found in _AGENTS_WORDS.finditer(said):
        if found[0] not in brief:
            return f'it speaks as the agent ("{found[0]}"), and must speak as the user'
    return None


def invented(message: str, known: str) -> list[str]:
    """List the message's emails, ids and numbers that `known` has in no spelling."""
    said, known = _folded(message), _folded(known)
    emails = [each for each in _EMAIL.findall(said) if each not in known]
    said = _EMAIL.sub(" ", said)
    ids = [word for word in _WORD.findall(said) if _is_id(word) and not _has_id(known, word)]
    said = _WORD.sub(lambda found: " " if _is_id(found[0]) else found[0], said)
    return list(dict.fromkeys([*emails, *ids, *_new_numbers(said, known)]))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _is_id(word: str) -> bool:
    return any(map(str.isdigit, word)) and not _AMOUNT.fullmatch(word)


def _has_id(known: str, word: str) -> bool:
    spelt = r"[-_ #]{0,2}".join(filter(str.isalnum, word))
    return re.search(rf"(?<![a-z\d]){spelt}(?![a-z\d])", known) is not None


def _new_numbers(said: str, known: str) -> Iterator[str]:
    values = {_value(each) for each in (*_NUMBER.findall(known), *re.findall(r"\d+", known))}
    spellings = set(_digit_strings(known))
    for run in _GROUPS.finditer(said):
        if re.sub(r"\D", "", run[0]) in spellings and not _NUMBER.fullmatch(run[0]):
            continue
        for found in _NUMBER.finditer(said, *run.span()):
            text, before = found[0], said[max(found.start() - 20, 0) : found.start()]
            # "Option 2", "in 10 minutes" and "100% sure" state no fact.
            is_small = (text.isdigit() and len(text) < 3) or said.startswith("100%", found.start())
            is_fact = not is_small or _NAMES_A_NUMBER.search(before)
            if is_fact and text not in spellings and _value(text) not in values:
                yield text


def _value(number: str) -> Decimal:
    return Decimal(number.replace(",", ""))


def _digit_strings(known: str) -> Iterator[str]:
    """A phone or card number may be grouped in another way, or given by its last four digits."""
    for run in _GROUPS.findall(known):
        groups = [] if _NUMBER.fullmatch(run) and "." in run else re.findall(r"\d+", run)
        for start in range(len(groups)):
            for end in range(start + 1, min(start + _MOST_GROUPS, len(groups)) + 1):
                digits = "".join(groups[start:end])
                yield from (digits, digits[-4:])
