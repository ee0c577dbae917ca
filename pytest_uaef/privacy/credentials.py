"""Credentials that show what they are by their shape. Labelled ones are read in labels.py."""

import re
from collections.abc import Iterator

from pytest_uaef.privacy.finding import Detector, Finding

# A key soon has a digit, a capital or a long unbroken run. A name such as sk-learn-guide has none.
_RANDOM = r"(?=[\w-]{0,40}(?:[0-9A-Z]|[a-z]{20}))"
URL_PASSWORD = r"://[^\s:/?#\"\\\0\1]{0,128}:(?![$<{*])([^\s/?#\"\\\0\1]{1,256})@(?=[\w\[\1])"
# Each entry is a trigger and the whole shape. Group 1, where there is one, is the secret part.
_SHAPES = (
    (
        r"\b(?:(?:sk|xai|pplx|glpat|xox[abeprs]|xapp|pypi|bedrock-api-key)-"
        r"|(?:[sr]k_live|[sr]k_test|whsec|gh[oprsu]|github_pat|gsk|lsv2|shpat)_)",
        rf"[a-z_-]{{2,15}}[_-]{_RANDOM}[\w-]{{16,}}=*",
    ),
    (r"\b(?:hf|npm)_", rf"[a-z]{{2,3}}_{_RANDOM}[A-Za-z0-9]{{30,}}"),
    (r"\ba[ks]ia", r"A[KS]IA[A-Z0-9]{16}\b"),
    (r"\babsk", r"ABSK[A-Za-z0-9+/]{40,}=*"),
    (r"\baiza", r"AIza[\w-]{30,}"),
    (r"\bya29\.", r"ya29\.[\w-]{20,}(?:\.[\w-]+)*"),
    (r"\bsg\.", r"SG\.[\w-]{16,32}\.[\w-]{16,}"),
    (r"\beyj", r"eyJ[A-Za-z0-9]{8,}+(?:[_-][\w-]{0,200})?=*\.[\w-]{2,}=*(?:\.[\w-]+){0,3}"),
    (r"\bbearer ", r"(?i:bearer) {1,4}(?=[\w.~+/-]{1,40}[0-9A-Z]|\S{20})([\w.~+/-]{7,}[\w~+/-]=*)"),
    (r"hooks\.slack\.com/", r"hooks\.slack\.com/[a-z]{1,12}/([\w/]{20,})"),
    (
        r"[?&](?:x-amz-signature|x-goog-signature|signature|sig)=",
        r"[?&][\w-]{3,16}=([\w%+/=-]{16,})",
    ),
    ("://", URL_PASSWORD),
    (r"identified by '", r"(?i:identified by) '([^'\0\1]{1,256})'"),
    (r"(?:with|login|encrypted) password '", r"\w+ (?i:password) '([^'\0\1]{1,256})'"),
    (
        r"-----begin ",
        r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:\s*+(?:[A-Za-z-]{1,12}: [ -!#-\[\]-~]{1,80}|[A-Za-z0-9+/=]{16,}+))*+"
        r"(?:[\sA-Za-z0-9+/=.]{0,80}-----END [A-Z0-9 ]{1,40}-----)?",
    ),
)


def _detector(trigger: str, shape: str) -> Detector:
    def read(text: str, start: int, _end: int) -> Iterator[Finding]:
        # Compiled on first use: most runs meet few of these.
        if match := re.compile(shape, re.ASCII).match(text, start):
            yield Finding("credential", *match.span(match.lastindex or 0))

    return Detector(trigger, read)


DETECTORS = tuple(_detector(trigger, shape) for trigger, shape in _SHAPES)
