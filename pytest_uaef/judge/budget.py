"""Counting tokens and dollars, and holding the spending cap."""

import threading
from collections.abc import Callable

from pytest_uaef.judge.errors import BudgetSpent, DeniedError, SilentError
from pytest_uaef.judge.providers.base import Provider, Reply, Request
from pytest_uaef.models.judge_usage import JudgeUsage
from pytest_uaef.settings.judge import JudgeSettings


class Ledger:
    """What has been used and spent. Clients that share one share the budget."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.usage = JudgeUsage()
        self.spent = 0.0
        self.reserved: list[float] = []

    def add(self, usage: JudgeUsage) -> None:
        with self.changed:
            self.usage += usage

    def take(self) -> JudgeUsage:
        with self.changed:
            usage, self.usage = self.usage, JudgeUsage()
        return usage


class Meter:
    """Charges one model's requests to a ledger, against a process's `share` of the `budget`."""

    def __init__(
        self,
        provider: Provider,
        settings: JudgeSettings,
        budget: float | None,
        share: int,
        ledger: Ledger,
    ) -> None:
        self._provider = provider
        self._settings = settings
        self._budget = budget
        self._share = share
        self._ledger = ledger

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        input_price, output_price = self._settings.input_price, self._settings.output_price
        if input_price is None or output_price is None:
            return self._provider.cost(input_tokens, output_tokens)
        return (input_tokens * input_price + output_tokens * output_price) / 1e6

    def check(self) -> None:
        if self._budget is not None and self.cost(1, 1) is None:
            raise DeniedError(
                f"judge_budget cannot be kept: no price is known for {self._provider.identity}. "
                "Set llm_judge.input_price and llm_judge.output_price, in US dollars per million "
                "tokens, or remove the budget."
            )

    def paid(self, send: Callable[[Request], Reply], request: Request) -> Reply:
        """Send within the budget. When its usage is unknown, a request is charged the most."""
        most = self._reserve(request)
        charge = 0.0
        try:
            reply = send(request)
            read, written = reply.input_tokens, reply.output_tokens
            cost = None if read is None or written is None else self.cost(read, written)
            charge = most if cost is None else cost
            self._ledger.add(JudgeUsage(1, 0, read or 0, written or 0, cost))
            return reply
        except SilentError:
            charge = most
            raise
        finally:
            with self._ledger.changed:
                self._ledger.reserved.remove(most)
                self._ledger.spent += charge
                self._ledger.changed.notify_all()

    def _reserve(self, request: Request) -> float:
        """Wait while the requests in flight might use up the cap, so only one can pass it."""
        cap, most = float("inf"), 0.0
        if self._budget is not None:
            cap = self._budget / self._share
            # No token is shorter than a byte.
            size = len(f"{request.system}{request.prompt}{request.schema}".encode())
            most = self.cost(size, self._settings.max_tokens) or 0.0
        ledger = self._ledger
        with ledger.changed:
            ledger.changed.wait_for(
                lambda: ledger.spent >= cap or ledger.spent + sum(ledger.reserved) < cap
            )
            if ledger.spent >= cap:
                part = f" (this worker's share was ${cap:g})" if self._share > 1 else ""
                raise BudgetSpent(
                    f"The judge's budget of ${self._budget:g} is spent{part}. Raise judge_budget, "
                    "or run again: cached verdicts are free."
                )
            ledger.reserved.append(most)
        return most
