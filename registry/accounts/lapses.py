from registry.accounts.trail import record_expiries  # noqa: F401
