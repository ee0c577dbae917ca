"""Answers that need not be asked for again: this session's in memory, and earlier ones on disk."""

import json
import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from pytest_uaef._util.files import keep_out_of_git, write_atomically
from pytest_uaef.errors import UaefError
from pytest_uaef.judge.errors import NoUsableReplyError
from pytest_uaef.judge.masking import masked, unmasked
from pytest_uaef.models import digest, to_json
from pytest_uaef.privacy.encryption import Cipher, is_sealed
from pytest_uaef.settings import Settings

REMEMBERED = 4096

_AHEAD = ContextVar("ahead", default=False)


def asking_ahead(task: Callable[[], object]) -> None:
    """Run a task whose questions will be asked again by whoever wants the answers."""
    token = _AHEAD.set(True)
    try:
        task()
    finally:
        _AHEAD.reset(token)


class Memory:
    """Makes each key's value once, however many threads want it.

    A failure is not kept, except that unusable replies to a question asked ahead wait for the
    real asker, who would otherwise pay for them again.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._values: OrderedDict[str, Future[Any]] = OrderedDict()

    def get(self, key: str, make: Callable[[], Any]) -> Any:
        mine: Future[Any] = Future()
        with self._lock:
            future = self._values.setdefault(key, mine)
            self._values.move_to_end(key)
            while len(self._values) > REMEMBERED and next(iter(self._values.values())).done():
                self._values.popitem(last=False)
        if future is mine:
            try:
                mine.set_result(make())
            except BaseException as error:
                mine.set_exception(error)
        failure = future.exception()
        if failure and not (_AHEAD.get() and isinstance(failure, NoUsableReplyError)):
            with self._lock:
                if self._values.get(key) is future:
                    del self._values[key]
        return future.result()


class DiskCache:
    """One small file for each answer, so that workers need no lock and caches can be merged.

    `source` is the text that was sent, from which an answer's personal data is restored.
    """

    def __init__(self, settings: Settings) -> None:
        self.folder = settings.folder / "cache"
        self._settings, self._cipher = settings, Cipher(settings)
        self._warned = False

    def read(self, key: str, source: list[str]) -> Any:
        """The answer, or None when it is absent, damaged, too old or sealed with another key."""
        lifetime = self._settings.cache_ttl_seconds
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            text = self._path(key).read_text(encoding="utf-8")
            entry = json.loads(self._cipher.opened(text, key))
            is_fresh = lifetime is None or time.time() - entry["written"] <= lifetime
            if is_fresh and entry["check"] == digest([key, entry["answer"]]):
                if self._cipher.on and not is_sealed(text):
                    self._keep(key, text)
                return unmasked(entry["answer"], source)
        return None

    def write(self, key: str, answer: Any, source: list[str], *, exact: bool) -> None:
        """With `exact`, an answer that could not be read back as it is now is not kept."""
        if self._settings.keep_pii:
            pieces: list[Any] = [to_json(answer)]
        else:
            pieces = masked(answer, source, self._settings.pii_patterns)
        if exact and unmasked(pieces, source) != answer:
            return
        entry = {"written": int(time.time()), "check": digest([key, pieces]), "answer": pieces}
        self._keep(key, to_json(entry))

    def _keep(self, key: str, entry: str) -> None:
        try:
            keep_out_of_git(self.folder)
            write_atomically(self._path(key), [self._cipher.seal(entry)], synced=False)
        except (OSError, UaefError) as error:  # The answer is paid for, so it is still used.
            if not self._warned:
                self._warned = True
                logging.getLogger(__name__).warning("The judge's cache is not kept: %s", error)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.json"
