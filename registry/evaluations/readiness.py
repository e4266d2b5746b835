"""What an entry has to be evaluated with, so that a page can say what is missing."""

from typing import NamedTuple

from django.db.models import Count, Q

from imprint_client.errors import Conflict
from imprint_client.templates import ContentJson
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.models import Entry
from registry.decisions.providers import choose_provider, providers_for
from registry.evaluations.checks import entry_checks
from registry.evaluations.expectations import each_check


class Readiness(NamedTuple):
    examples: int
    # Those that expect an answer, or have checks of their own.
    expecting: int
    # These hold for all examples.
    checks: int
    rubrics: int
    has_schema: bool

    @property
    def checks_nothing(self) -> bool:
        return not (self.expecting or self.checks or self.rubrics or self.has_schema)


class ProviderChoice(NamedTuple):
    names: list[str]
    default: str
    # Why nothing can be run; blank when it can.
    problem: str = ""


def readiness(access: Access, entry: Entry, content: ContentJson) -> Readiness:
    access.require(RegistryPermission.EDIT)
    counts = entry.examples.aggregate(
        examples=Count("pk"), expecting=Count("pk", filter=~Q(expected="", checks_text=""))
    )
    checks = entry_checks(entry)
    plain = sum(check.field != "rubrics" for check in each_check(checks))
    return Readiness(
        **counts, checks=plain, rubrics=len(checks.rubrics), has_schema="outputSchema" in content
    )


def provider_choice(access: Access) -> ProviderChoice:
    registry = access.registry
    try:
        default = choose_provider(registry, registry.organization_id)
    except Conflict as error:
        return ProviderChoice([], "", error.message)
    return ProviderChoice(list(providers_for(registry.organization)), default.name)
