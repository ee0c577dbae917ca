"""A support agent on Pydantic AI and the OpenAI SDK. It knows nothing of the tests."""

import os
import sqlite3

from pydantic_ai import Agent

INSTRUCTIONS = "You help a shop's customers. To refund an order, pay it back and then close it."


def support_agent(db: sqlite3.Connection) -> Agent:
    agent = Agent("openai-chat:support", instructions=INSTRUCTIONS)

    @agent.tool_plain
    def track_parcel(order: str) -> str:
        """Ask the carrier where an order is."""
        raise RuntimeError("This would call the carrier.")

    @agent.tool_plain
    def pay_back(order: str) -> str:
        """Send an order's price back to the customer's card."""
        raise RuntimeError("This would move money.")

    @agent.tool_plain
    def close_order(order: str) -> str:
        """Mark an order as refunded."""
        if os.environ.get("STAGED_BUG"):
            db.execute("update orders set status = 'refunded'")
        else:
            db.execute("update orders set status = 'refunded' where id = ?", [order])
        return "closed"

    return agent
