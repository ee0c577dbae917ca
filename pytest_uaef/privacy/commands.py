"""Values on a command line: `--password x`, `curl -u ann:x` or `mysql -px`."""

import re
from collections.abc import Iterator

from pytest_uaef.privacy.finding import Detector, Finding
from pytest_uaef.privacy.labels import HEADER, SECRET, Label, label_for
from pytest_uaef.privacy.values import OPENING_QUOTE, closing_quote

_FLAG = re.compile(r"--?([A-Za-z][\w.-]{0,47})")
# A space, a line that is continued, or the comma in a list of arguments.
_GAP = re.compile(r"""=|[ \t]{1,8}(?:\\{0,15}\n\s{0,40})?|\\{0,15}["'],\s{0,40}""")
_ARGUMENT = re.compile(r"""(?![-<>|&;(\[])(?:[^\s"'`\\\0]|\\[^\s"'\\]){1,4096}(?<![;,)])""")
_END_OF_KEY = re.compile(r"""\\{0,15}["']:""")
# As in "pass the --password option".
_PROSE = re.compile(r"flags?|options?|arguments?|parameters?|is|was|and|or|to|for|with|in")
_LOGIN = re.compile(r"(?!\d+:\d+$)[\w.@\\/${}-]*[:%](?!//)(.+)", re.DOTALL)
_LOGIN_FLAGS = ("user", "proxy-user", "auth", "basic-auth", "creds", "credentials")
_PASSWORD_FLAGS = re.compile(r"(?:\w+-)?(?:pass|pw)|(?:store|key|require)pass|pass(?:in|out)")
_OPENSSL_SOURCE = re.compile(r"(?:env|file|fd):|stdin$")
# A short flag means what its program says. These take a password, attached to it or after it.
_PROGRAMS = {
    "p": r"sshpass(?= +\Z)|mongo\w*|(?:docker|podman|helm|az|oc|cf)\W+(?:registry\W+)?login|cqlsh",
    "P": r"sqlcmd|bcp|mosquitto_\w+|zip|unzip|ipmitool",
    "a": "redis-cli|valkey-cli",
    "w": r"ldap\w+",
    "k": r"openssl\W+(?:enc|aes)",
}
# After a space, these ask for the password, and what follows is a database or a file.
_ATTACHED_ONLY = r"mysql\w*|mariadb[\w-]*|7z[ar]?|rar|unrar"
_COMMAND_BORDER = re.compile(r"\0|(?<!\\)\n|[|;&] ")
_SENDS_NO_LOGIN = r"(?:docker|podman)\W+(?:run|exec)(?!.*\bcurl)"


def _read_flag(text: str, start: int, _end: int) -> Iterator[Finding]:
    flag = _FLAG.match(text, start)
    if not flag:
        return
    name = flag[1]
    if name in _LOGIN_FLAGS or name in ("u", "U", "a"):
        login = _LOGIN.fullmatch(text, *_argument(text, flag.end()))
        if login and not _runs(_SENDS_NO_LOGIN, text, start):
            yield from SECRET.find(text, *login.span(1))
            return
    if len(name) > 1 and (label := _label_of_flag(name)):
        first, last = _argument(text, flag.end())
        word = text[first:last].rstrip(".")
        is_usage = word == name.upper().replace("-", "_")
        is_prose = is_usage or (text[first - 1] == " " and _PROSE.fullmatch(word))
        if not is_prose and not _OPENSSL_SOURCE.match(text, first, last):
            yield from label.find(text, first + 5 * text.startswith("pass:", first), last)
    elif text[start + 1] != "-":
        yield from _read_short_flag(text, start)


def _label_of_flag(name: str) -> Label | None:
    label = label_for(name)
    if _PASSWORD_FLAGS.fullmatch(name) or name.lower() == "token":
        return SECRET
    return HEADER if name == "auth" else label


def _read_short_flag(text: str, start: int) -> list[Finding]:
    letter, end = text[start + 1], start + 2
    is_attached = not _GAP.match(text, end)
    span = _value(text, end) if is_attached else _argument(text, end)
    if letter == "u" and _runs("curl", text, start) and (login := _LOGIN.fullmatch(text, *span)):
        return SECRET.find(text, *login.span(1))
    takes_password = letter in _PROGRAMS and _runs(_PROGRAMS[letter], text, start)
    if takes_password or (letter == "p" and is_attached and _runs(_ATTACHED_ONLY, text, start)):
        return SECRET.find(text, *span)
    return []


def _runs(program: str, text: str, position: int) -> bool:
    command = _COMMAND_BORDER.split(text[max(0, position - 300) : position])[-1]
    return bool(re.search(rf"(?<![\w.-])(?:{program})\b", command))


def _argument(text: str, flag_end: int) -> tuple[int, int]:
    gap = _GAP.match(text, flag_end)
    return _value(text, gap.end()) if gap else (flag_end, flag_end)


def _value(text: str, start: int) -> tuple[int, int]:
    if quote := OPENING_QUOTE.match(text, start):
        close = closing_quote(text, quote)
        is_other = text.startswith("-", quote.end()) or _END_OF_KEY.match(text, close)
        return quote.end(), quote.end() if is_other else close
    bare = _ARGUMENT.match(text, start)
    return bare.span() if bare else (start, start)


DETECTORS = (Detector(r"\B--?", _read_flag, "[a-z]"),)
