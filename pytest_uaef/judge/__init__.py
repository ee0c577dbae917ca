"""Asking a model for verdicts. No SDK is imported until a request has to be sent."""

from pytest_uaef.judge.client import Judge, make_judge
from pytest_uaef.judge.errors import BudgetSpent, DeniedError, JudgeError
from pytest_uaef.judge.prompt import Question
from pytest_uaef.judge.providers.base import Provider, Reply, Request
from pytest_uaef.judge.providers.scripted import ScriptedJudge
from pytest_uaef.judge.verdict import Verdict

__all__ = [
    "BudgetSpent",
    "DeniedError",
    "Judge",
    "JudgeError",
    "Provider",
    "Question",
    "Reply",
    "Request",
    "ScriptedJudge",
    "Verdict",
    "make_judge",
]
