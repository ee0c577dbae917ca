"""The judge that metrics call: memory, then the disk cache, then the model."""

import copy
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

from pytest_uaef.errors import ConfigError
from pytest_uaef.judge.budget import Ledger, Meter
from pytest_uaef.judge.cache import DiskCache, Memory
from pytest_uaef.judge.errors import BadReplyError, JudgeError, NoUsableReplyError
from pytest_uaef.judge.prompt import Question, sendable
from pytest_uaef.judge.providers.base import Provider, Request
from pytest_uaef.judge.retry import RetryingClient
from pytest_uaef.judge.verdict import SCHEMA, Verdict, read_json, read_text, read_verdict
from pytest_uaef.models import digest
from pytest_uaef.models.judge_usage import JudgeUsage
from pytest_uaef.settings import Settings

Reader = Callable[[str], Any]


class Judge:
    """Thread-safe and blocking. Every failure is a `JudgeError`. Make one with `make_judge`."""

    def __init__(
        self, provider: Provider, settings: Settings, share: int = 1, ledger: Ledger | None = None
    ) -> None:
        if settings.judge_cache == "only" and not settings.enable_caching:
            raise ConfigError("judge_cache is 'only' but enable_caching is false. Change one.")
        uses_disk = settings.enable_caching and settings.judge_cache != "off"
        cap = max(1, settings.concurrency // share)
        self.identity = provider.identity
        self._scope = provider.cache_scope
        self._settings = settings.llm_judge
        self._memory = Memory()
        self._disk = DiskCache(settings) if uses_disk and self._scope is not None else None
        self._cache_only = self._disk is not None and settings.judge_cache == "only"
        self._ledger = ledger or Ledger()
        meter = Meter(provider, self._settings, settings.judge_budget, share, self._ledger)
        self._sender = RetryingClient(provider, meter, self._settings, cap)
        self._repeat = 0

    def ask(self, question: Question) -> Verdict:
        source = list(question.content.values())
        self._check_size(source)
        request = Request(question.system, question.prompt, SCHEMA, question)
        read = partial(read_verdict, question=question)
        (quote, reasoning, level), notes = self._answer(request, source, read)
        return Verdict(quote, reasoning, level, tuple(notes))

    def complete(self, system: str, prompt: str, schema: Mapping[str, Any] | None = None) -> Any:
        """JSON that fits `schema`, or text when there is none. The prompt is not escaped."""
        source = [sendable(system), sendable(prompt)]
        request = Request(source[0], source[1])
        read: Reader = read_text
        if schema is not None:
            wanted = f"Answer with JSON alone, fitting this JSON Schema: {json.dumps(schema)}"
            request = replace(request, system=f"{source[0]}\n\n{wanted}".strip(), schema=schema)
            read = _json_reader(schema)
        return self.answer(request, source, read)

    def answer(self, request: Request, source: list[str], read: Reader) -> Any:
        """What `read` makes of the reply. If it raises `BadReplyError`, the model is asked again.

        `source` is all the text from which the answer may take personal data.
        """
        self._check_size(source)
        return copy.deepcopy(self._answer(request, source, read)[0])

    def for_repeat(self, n: int) -> Self:
        """The same judge, cap and usage, but with answers of its own. The first repeat is 0."""
        view = copy.copy(self)
        view._repeat = n
        return view

    def check(self) -> None:
        """Raise at once, without sending, if the judge cannot be used."""
        if not self._cache_only:
            self._sender.check()

    def take_usage(self) -> JudgeUsage:
        """What was used since the last take."""
        return self._ledger.take()

    def close(self) -> None:
        """Make every call that is waiting give up, and send nothing more."""
        self._sender.close()

    def _check_size(self, texts: list[str]) -> None:
        if (size := sum(map(len, texts))) > (limit := self._settings.max_content_chars):
            raise JudgeError(
                f"The content has {size:,} characters, and the judge takes {limit:,}. It is never "
                "cut: score a smaller trace, or raise llm_judge.max_content_chars."
            )

    def _answer(self, request: Request, source: list[str], read: Reader) -> Any:
        metric = request.question and request.question.metric
        whole = [request.system, request.prompt, request.schema, metric, self._repeat]
        key = digest([self.identity, self._scope, whole], length=40)
        return self._memory.get(key, lambda: self._stored_or_new(key, request, source, read))

    def _stored_or_new(self, key: str, request: Request, source: list[str], read: Reader) -> Any:
        if self._disk is None:
            return self._new(request, read)
        if answer := self._disk.read(key, source):
            self._ledger.add(JudgeUsage(cached=1))
            return answer
        if self._cache_only:
            raise JudgeError(
                f"judge_cache is 'only', and {self._disk.folder} has no answer to this request: "
                "the content, the rubric or the judge has changed, or the entry has expired. Run "
                "once with UAEF_JUDGE_CACHE=on and keep that folder."
            )
        answer = self._new(request, read)
        # A verdict's words are only shown, but a general answer may feed a metric's next step.
        self._disk.write(key, answer, source, exact=request.question is None)
        return answer

    def _new(self, request: Request, read: Reader) -> list[Any]:
        """What `read` makes of the first usable reply, and that reply's notes."""
        sent, tries = request, self._settings.retry_attempts
        for number in range(1, tries + 1):
            reply = self._sender.send(sent)
            try:
                if reply.unfinished:
                    raise BadReplyError("the reply stopped early", self._why(reply.unfinished))
                return [read(reply.text), list(reply.notes)]
            except BadReplyError as error:
                problem = f"{error}: {error.excerpt!r}" if error.excerpt else str(error)
                # At temperature 0 the same request would get the same reply.
                advice = f"Your reply {number} could not be used: {error}. Try again, briefly."
                sent = replace(sent, system=f"{sent.system}\n\n{advice}".strip())
        raise NoUsableReplyError(f"The judge gave no usable reply (asked {tries}x); {problem}")

    def _why(self, stop_reason: str) -> str:
        if stop_reason in ("max_tokens", "length"):
            return f"cut off; raise llm_judge.max_tokens from {self._settings.max_tokens}"
        return stop_reason


def _json_reader(schema: Mapping[str, Any]) -> Callable[[str], Any]:
    import jsonschema_rs

    try:
        validator = jsonschema_rs.validator_for(dict(schema))
    except ValueError as error:
        raise JudgeError(f"The schema for the judge's reply is not valid: {error}") from None

    def read(reply: str) -> Any:
        value = read_json(reply)
        try:
            validator.validate(value)
        except ValueError:
            raise BadReplyError("the reply does not fit the JSON Schema", reply) from None
        return value

    return read


def make_judge(
    spec: str | Judge | Provider | None,
    settings: Settings,
    *,
    share: int = 1,
    ledger: Ledger | None = None,
) -> Judge:
    """A judge for `bedrock:MODEL`, `openai:MODEL` or a provider. With None, the settings decide.

    `share` is the number of processes that divide the concurrency and the budget. Nothing is
    read, sent or imported from an SDK until the judge is used.
    """
    if isinstance(spec, Judge):
        return spec
    provider = spec if isinstance(spec, Provider) else _provider(spec or settings.judge, settings)
    return Judge(provider, settings, max(1, share), ledger)


def _provider(spec: object, settings: Settings) -> Provider:
    from pytest_uaef.judge.providers.bedrock import Bedrock
    from pytest_uaef.judge.providers.openai import OpenAiCompatible

    chosen = settings.llm_judge
    # Whoever names a server does not expect their data to go to Bedrock.
    spec = spec or ("openai" if chosen.base_url else "bedrock")
    service, _, model = spec.strip().partition(":") if isinstance(spec, str) else ("", "", "")
    model = model.strip() or chosen.model_id
    if service == "bedrock":
        return Bedrock(model, chosen, settings.aws.region, settings.concurrency)
    if service == "openai":
        return OpenAiCompatible(model, chosen)
    given = repr(spec) if isinstance(spec, str) else f"A {type(spec).__name__}"
    raise ConfigError(
        f"{given} is not a judge. Write bedrock:MODEL or openai:MODEL, or give a ScriptedJudge."
    )
