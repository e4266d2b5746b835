"""Faults done to Imprint on purpose, on loopback only. Run `python -m faults --help`."""
