"""The evaluation engine. Its cases come from a project's suites, or from an entry's examples."""
