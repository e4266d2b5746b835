def route(**descriptions):
    descriptions = descriptions or {"billing": "charged refund invoice", "delivery": "parcel late lost"}
    return {
        "type": "decision",
        "kind": "choice",
        "instructions": "Which team should take this message?",
        "inputs": {"message": {"type": "string"}},
        "options": [{"value": value, "description": about} for value, about in descriptions.items()],
    }


URGENT = {
    "type": "decision",
    "kind": "yes_no",
    "instructions": "Is this urgent?",
    "inputs": {"message": {"type": "string"}},
}
MOOD = {
    **URGENT,
    "kind": "score",
    "instructions": "How upset is the customer?",
    "scale": [{"label": "calm", "description": "thanks"}, {"label": "annoyed"}, {"label": "furious"}],
}


def reported(version, id, decision="billing", **more):
    return {
        "id": id,
        "schema": {"ref": version.ref, "contentHash": version.content_hash},
        "decision": decision,
        **more,
    }
