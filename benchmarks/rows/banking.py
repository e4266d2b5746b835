"""A schema for eight of BANKING77's intents, worded once and never tuned to the messages."""

from typing import Any

INTENTS = {
    "card_arrival": "A card that was ordered has not arrived, or the customer wants to track it.",
    "card_delivery_estimate": "How long it takes for a new card to be delivered.",
    "exchange_rate": "Which exchange rate is used, and how it is set.",
    "lost_or_stolen_card": "A card was lost or stolen and must be blocked.",
    "Refund_not_showing_up": "A refund was issued but is not on the statement yet.",
    "request_refund": "The customer wants to cancel a purchase and get the money back.",
    "terminate_account": "The customer wants to close or delete the account.",
    "transaction_charged_twice": "The same payment was charged more than once.",
}
WORDINGS = ("names alone", "described")


def banking_schema(wording: str) -> dict[str, Any]:
    described = wording == "described"
    return {
        "type": "decision",
        "kind": "choice",
        "instructions": "What does this bank's customer want?",
        "inputs": {"message": {"type": "string"}},
        "options": [
            {"value": value, "description": about if described else ""} for value, about in INTENTS.items()
        ],
    }
