from typing import Any

from django.core.management.base import BaseCommand, CommandError

from imprint_client.errors import ImprintError
from imprint_core.providers import Provider, local
from registry.decisions.providers import listed_providers, providers_file


class Command(BaseCommand):
    help = "Downloads the local model and lists it in providers.toml. Running it again changes nothing."
    requires_system_checks: Any = []

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            listed = listed_providers()
            existing = [provider for provider in listed.values() if provider.protocol == "local"]
            if not existing and "local" in listed:
                message = "providers.toml already has a provider named 'local', of another protocol."
                raise CommandError(message)
            for provider in existing or [Provider(name="local", protocol="local")]:
                local.download(provider)
        except ImprintError as error:
            raise CommandError(error.message) from None
        if not existing:
            with providers_file().open("a") as file:
                file.write('\n[providers.local]\nprotocol = "local"\n')
            self.stderr.write(f"The local model is listed in {providers_file()}.", style_func=str)
