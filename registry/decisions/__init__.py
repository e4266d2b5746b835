"""Deciding with a published schema, and the log and statistics of what was decided."""
