"""An entry's examples, and evaluations of its drafts and versions on them or on logged decisions."""
