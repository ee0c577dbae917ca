"""A refund agent that, like a model, words each reply anew and gets one run in ten wrong.

SUPPORT_BUG=gift switches on a bug in one case of forty: a gift is refunded to whoever received
it, and not to whoever paid. SUPPORT_SEED chooses other mistakes.
"""

import os
import random
import re
from collections import Counter

from pytest_uaef import AgentTrace, ToolCall

GIFTS = {"B117": "C900"}
OPENINGS = ["Done.", "Of course.", "Sorry about that.", "No problem.", "Thanks for waiting."]

_asked = Counter()


def noisy_agent(question):
    _asked[question] += 1
    draw = random.Random(f"{os.environ.get('SUPPORT_SEED', 1)} {question} {_asked[question]}")
    order_id = re.search(r"B\d{3}", question)[0]
    order = {"paid_by": f"C{order_id[1:]}", "gift_for": GIFTS.get(order_id)}
    calls = [ToolCall(name="get_order", arguments={"order_id": order_id}, result=order)]
    if draw.random() < 0.1:
        return AgentTrace(tool_calls=calls, final_answer="Please write to us by post.")
    is_buggy = os.environ.get("SUPPORT_BUG") == "gift"
    customer = (is_buggy and order["gift_for"]) or order["paid_by"]
    arguments = {"order_id": order_id, "customer": customer}
    calls.append(ToolCall(name="refund", arguments=arguments, result="refunded"))
    answer = f"{draw.choice(OPENINGS)} The money arrives in {draw.randint(2, 9)} days."
    return AgentTrace(tool_calls=calls, final_answer=answer)
