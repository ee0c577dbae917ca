"""The model calls of one trial: which are played back, which are sent, and what is kept."""

import threading
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Any, NoReturn, Protocol

from pytest_uaef._util.caching import cached_property
from pytest_uaef.cassettes import files
from pytest_uaef.cassettes.diffs import request_diff
from pytest_uaef.cassettes.ignoring import Ignored
from pytest_uaef.cassettes.matching import Values
from pytest_uaef.cassettes.redacting import redact_calls
from pytest_uaef.cassettes.requests import made_up_ids
from pytest_uaef.cassettes.responses import UnreadableError, decode
from pytest_uaef.cassettes.texts import Plain
from pytest_uaef.errors import CassetteError
from pytest_uaef.models import AgentTrace, to_plain
from pytest_uaef.models.trial import CassetteUse
from pytest_uaef.privacy import PLACEHOLDER, Redactor
from pytest_uaef.settings import Settings

# The agent's own code may take this many seconds more than it did before latency shows it. Less
# is what imports and a busy machine add.
_SLOWER = 1.0
# The path of the calls that are a simulated user's turns.
_USER = "simulated user"
_ONCE = (
    "If the agent makes this call once per process, as with a cache, make it in a session fixture "
    "first: otherwise only the first case records it."
)


class Place(Protocol):
    """Where a trial's cassette lies. `inputs` are its case's, as plain data."""

    inputs: Any

    def find(self) -> Path:
        """Give the file to read, which need not exist."""

    def owns(self, case: Plain) -> bool:
        """Tell whether a recording with this `case`, as `settle` gave it, is this trial's."""

    def settle(self, redactor: Redactor | None) -> tuple[Path, Plain | None]:
        """Give the file to write by all that the redactor has seen, and what finds it again."""


class Cassette:
    """Thread-safe. `failure` is its first error, which stands even if the agent swallows it."""

    def __init__(self, place: Place, mode: str, settings: Settings) -> None:
        self.mode, self._place, self._settings = mode, place, settings
        self.failure: CassetteError | None = None
        self._lock = threading.RLock()
        self._ignored = Ignored(settings.cassette_ignore)
        self._is_live, self._is_closed = mode == "refresh", False
        self._calls: list[Plain] = []
        self._kept_starts: list[int] = []
        self._turns: list[Plain] = []
        self._has_sent = self._last_was_answered = False
        self._starts, self._busy_since = count(), 0.0
        # The thread of each call that is under way, by the number of its start.
        self._in_flight: dict[int, int] = {}
        # The starts of calls that overlapped in two threads, and so may come in either order.
        self._races: list[tuple[int, int]] = []
        # The seconds that this turn's calls were waited for, and those that playback saved.
        self._waited = self._saved = 0.0
        self._started = perf_counter()

    @cached_property
    def _path(self) -> Path:
        return self._place.find()

    @property
    def _shown(self) -> str:
        return self._path.relative_to(self._settings.root).as_posix()

    @cached_property
    def _recording(self) -> Plain:
        if not self._path.exists():
            return {"calls": []}
        recording = files.read(self._path, self._shown)
        if "case" in recording and not self._place.owns(recording["case"]):
            return {"calls": [], "may_be_anothers": True}
        # The setting may be newer than the recording.
        patterns = Ignored(self._settings.cassette_ignore)
        return recording | {"calls": patterns.masked(recording["calls"])}

    @cached_property
    def _values(self) -> Values:
        return Values(self._recording.get("placeholders", {}))

    def _redactor(self) -> Redactor:
        return Redactor(self._settings.pii_patterns)

    def ignore(self, text: str) -> None:
        self._ignored.texts.add(text)

    def fail(self, message: str) -> NoReturn:
        self.failure = self.failure or CassetteError(message)
        raise CassetteError(*self.failure.args) from None

    def raise_failure(self) -> None:
        __tracebackhide__ = True
        if self.failure:
            raise CassetteError(*self.failure.args) from None

    def play(self, request: Plain) -> Plain | None:
        """Give the recorded response, or None if the request is to be sent."""
        with self._lock:
            self.raise_failure()
            if self._is_closed:
                raise CassetteError("The agent called its model after its test had ended.")
            self._ignored.texts.update(self._new_ids(request))
            if self._is_live:
                return None
            try:
                unused: list[Plain] = self._recording["calls"]
            except CassetteError as error:
                self.fail(str(error))
            call = next((each for each in unused if self._matches(each, request)), None)
            if call and call["response"]:
                unused.remove(call)
                response = self._values.restored(call["response"])
                self._keep(next(self._starts), call | {"request": request, "response": response})
                self._saved += call["seconds"]
                return response
            if self.mode == "only":
                self.fail(self._why_unplayable(request, call))
            self._is_live = True
            return None

    def user_turn(self, asked: Plain, make: Callable[[], Plain]) -> Plain:
        """Play a simulated user's turn back, or make it and keep it. It takes no agent's time."""
        request = {"path": _USER, "body": asked}
        if (response := self.play(request)) is None:
            self._has_sent, self._last_was_answered = True, False
            response = {"format": "json", "body": make()}
            with self._lock:
                call = {"request": request, "response": response, "seconds": 0}
                self._keep(next(self._starts), call)
                self._last_was_answered = True
        turn: Plain = response["body"]
        return turn

    def _keep(self, start: int, call: Plain) -> None:
        """Keep calls in the order of their starts, as that is how playback meets them."""
        place = bisect(self._kept_starts, start)
        self._kept_starts.insert(place, start)
        self._calls.insert(place, call)

    @property
    def _has_agents_calls(self) -> bool:
        return any(call["request"]["path"] != _USER for call in self._calls)

    def _new_ids(self, request: Plain) -> Iterator[str]:
        ids = [each for each in made_up_ids(request) if each not in self._ignored.texts]
        responses = repr([call["response"] for call in self._calls]) if ids else ""
        return (each for each in ids if len(each) > 7 and each not in responses)

    def _matches(self, call: Plain, request: Plain) -> bool:
        def search() -> Iterator[tuple[str, str]]:
            yield from (("IGNORED", text) for text in self._ignored.found_in(request))
            if self._values.placeholders:
                (redactor := self._redactor()).redact([request, self._place.inputs])
                for name, value in redactor.values().items():
                    yield PLACEHOLDER.sub(r"\1", name), value.text

        return self._values.matches(call["request"], request, search)

    def _why_unplayable(self, request: Plain, withheld: Plain | None) -> str:
        cure = "Record it with --uaef-cassettes=on and the same other flags."
        if not self._path.exists():
            return f"The cassette {self._shown} is missing. {cure}"
        if "may_be_anothers" in self._recording:
            return (
                f"The cassette {self._shown} may be another case's: the cases that differ from "
                f"this one only in redacted values have changed. {cure} To keep such cases apart, "
                "give each an id without personal data."
            )
        kind = "The simulated user's call" if request["path"] == _USER else "Model call"
        which = f"{kind} {len(self._calls) + 1} is not in the cassette {self._shown}"
        if withheld:
            return (
                f"{which}, as {withheld['withheld']}. Run this test with --uaef-cassettes=on or, "
                "if the data is made up, record it with --uaef-keep-pii."
            )
        if not (unused := self._recording["calls"]):
            return f"{which}, which ends before it. {cure} {_ONCE}"
        # The recorded calls go along because their labels may be all that reveals a value.
        context = [self._calls, self._values.restored({"later": unused}), self._place.inputs]
        if not self._settings.keep_pii:
            request = self._redactor().redact([request, context])[0]
        [masked] = self._ignored.masked([{"request": request, "response": None}])
        diff = request_diff(unused[0]["request"], masked["request"])
        volatile = "If the text changes by itself, add it to the setting cassette_ignore."
        return f"{which}: the request has changed. {cure} {volatile} {_ONCE}\n{diff}"

    @contextmanager
    def sending(self, request: Plain) -> Iterator["Sent"]:
        """Time a live call, and keep it if it was answered."""
        sent = Sent()
        with self._lock:
            self._has_sent = True
            self._busy_since = self._busy_since if self._in_flight else perf_counter()
            start, thread = next(self._starts), threading.get_ident()
            self._races += [(n, start) for n, other in self._in_flight.items() if other != thread]
            self._in_flight[start] = thread
        try:
            yield sent
            response = None if sent.content is None else decode(sent.content_type, sent.content)
        except UnreadableError as error:
            self._end(start, request, None)
            self.fail(f"The model's response ({error}) is neither JSON nor a stream of it.")
        except BaseException:
            self._end(start, request, None)
            raise
        self._end(start, request, response)

    def _end(self, start: int, request: Plain, response: Plain | None) -> None:
        with self._lock:
            # Time in which calls overlap counts once, so that their seconds add up.
            now = perf_counter()
            seconds, self._busy_since = now - self._busy_since, now
            del self._in_flight[start]
            self._last_was_answered = response is not None
            if response is not None:
                self._waited += seconds
                call = {"request": request, "response": response, "seconds": round(seconds, 3)}
                self._keep(start, call)

    def latency(self, measured: float) -> float:
        """Give the latency of the work since the last call of this, as if nothing was played.

        It is the recorded one if all was played back, unless the agent's own code has slowed.
        """
        with self._lock:
            waited, saved, self._waited, self._saved = self._waited, self._saved, 0, 0
            if not self._has_agents_calls:
                return measured
            made = len(self._calls)
            turns = [] if self._is_live else self._recording.get("turns", [])
            then = next((turn for turn in turns if turn["calls"] == made), None)
            # Such a figure was not timed here: it is the provider's, from the response.
            is_stated = measured > perf_counter() - self._started
            if then:
                turns.remove(then)
                slower = measured - then["own_seconds"]
                has_slowed = slower > _SLOWER and not is_stated and measured != then["latency"]
                latency: float = then["latency"] + slower * has_slowed
            else:
                latency = measured if is_stated else measured + saved
            own = round(max(latency - waited - saved, 0), 3)
            self._turns.append({"calls": made, "latency": latency, "own_seconds": own})
            return latency

    def with_recorded_times(self, trace: AgentTrace) -> AgentTrace:
        """Give a trace that the test made itself the latency that `latency` gives."""
        self.raise_failure()
        if trace.latency is None:
            return trace
        # Which turn a played-back call belongs to is not known, only what each turn once took.
        is_mixed, total = self._is_live and self._saved > 0, self.latency(trace.latency)
        turns = [
            turn.model_copy(update={"latency": None if is_mixed else self.latency(turn.latency)})
            if turn.latency is not None
            else turn
            for turn in trace.turn_usage or ()
        ]
        return trace.model_copy(update={"latency": total, "turn_usage": turns or None})

    def close(self, traces: Any = None, expected: Any = None) -> CassetteUse | None:
        """Write what was recorded. The trial's traces and ground truth may label values too."""
        with self._lock:
            self._is_closed = True
        if self.failure:
            return CassetteUse(outcome="failed")
        # If only its user was played back, the agent itself ran live.
        if not (self._has_agents_calls or self._has_sent):
            return None
        if not self._has_sent:
            return CassetteUse(outcome="played", digest=self._recording["digest"])
        # A trial that ended on a provider's error must not replace a whole recording.
        digest = self._save(traces, expected) if self._last_was_answered else None
        return CassetteUse(outcome="sent", digest=digest)

    def _save(self, traces: Any, expected: Any) -> str:
        calls, redactor = list(self._calls), None
        placeholders: dict[str, Plain] = {}
        if not self._settings.keep_pii:
            redactor, context = self._redactor(), [self._place.inputs, to_plain(traces)]
            places = {start: place for place, start in enumerate(self._kept_starts)}
            races = [(places[a], places[b]) for a, b in self._races if a in places and b in places]
            calls, placeholders = redact_calls(redactor, calls, to_plain(expected), context, races)
        path, case = self._place.settle(redactor)
        recording = {
            "case": case,
            "calls": self._ignored.masked(calls),
            "placeholders": placeholders,
            "turns": self._turns,
        }
        digest = files.write(path, recording)
        if self._path != path:
            self._path.unlink(missing_ok=True)
        return digest


class Sent:
    """What a live call was answered with. `content` stays None after an HTTP error."""

    content_type = ""
    content: bytes | None = None
