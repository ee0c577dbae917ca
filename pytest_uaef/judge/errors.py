"""How a judge fails. The kind decides whether the request is sent again."""

from pytest_uaef.errors import UaefError


class JudgeError(UaefError):
    """The judge gave no usable answer. It never becomes a score."""


class BudgetSpent(JudgeError):  # noqa: N818 - it reads as what happened.
    """The spending cap is reached, so nothing more is sent."""


class DeniedError(JudgeError):
    """No request can succeed until the user changes something."""


class UnavailableError(JudgeError):
    """An error that may pass: a lost connection, or a failure in the server."""

    retry_after: float = 0


class SilentError(UnavailableError):
    """No reply came in time."""


class ThrottledError(UnavailableError):
    """The server asks us to slow down, perhaps for `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RejectedError(JudgeError):
    """The server will not take this request. `reason` is its own words."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class NoUsableReplyError(JudgeError):
    """Every try was answered, and so paid for, but none could be used."""


class BadReplyError(JudgeError):
    """The message is ours alone and is shown to the model. `excerpt` is for the user."""

    def __init__(self, problem: str, excerpt: str = "") -> None:
        super().__init__(problem)
        # Whole or not at all: half of a phone number would slip past redaction.
        self.excerpt = excerpt if len(excerpt) <= 400 else ""
