"""Finding personal data and credentials, and replacing them with placeholders."""

from pytest_uaef.privacy.finding import KINDS, PLACEHOLDER, Finding, placeholder_label
from pytest_uaef.privacy.ids import redact_id
from pytest_uaef.privacy.redactor import Redactor
from pytest_uaef.privacy.scanner import find_pii

__all__ = [
    "KINDS",
    "PLACEHOLDER",
    "Finding",
    "Redactor",
    "find_pii",
    "placeholder_label",
    "redact_id",
]
