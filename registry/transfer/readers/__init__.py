"""Readers turn files into items. To add a format, write a `base.Reader` and list it in `sources.READERS`."""
