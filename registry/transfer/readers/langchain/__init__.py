"""LangChain's prompts, as `prompt.save()` writes them and as `dumps` and the hub do.

A file names classes, but it is read as data: nothing that it names is imported, built or called.
"""

from .reader import read_document, recognizes

__all__ = ["read_document", "recognizes"]
