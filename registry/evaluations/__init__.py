"""An entry's examples, and running a draft on them or on logged decisions, beside the published version."""
