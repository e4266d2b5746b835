"""The ways that a call to a provider can fail."""

from imprint_client.errors import ImprintError


class ProviderFailure(ImprintError):
    status = 502


class ProviderTimeout(ProviderFailure):
    status = 504


class BadAnswer(Exception):
    """Its message follows "Provider 'main'". It never quotes the answer, which may quote an input."""


class ModelRefused(Exception):
    """The model declined to answer, or a content filter stopped it."""
