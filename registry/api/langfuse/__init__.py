"""Langfuse's prompt API. Its public key is a registry's slug, and its secret key an Imprint key."""

from registry.api.langfuse.views import urlpatterns

__all__ = ["urlpatterns"]
