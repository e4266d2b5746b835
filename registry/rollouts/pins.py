"""Who may read the prompts that a package pins. Seeing an agent gives no access to a private registry."""

from imprint_client.errors import ImprintError, NotFound
from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.models import Organization
from registry.catalog.models import Version
from registry.catalog.resolving import resolve
from releases.packages import PackageFile
from releases.project.lock import Pin


class PinAccess:
    """One actor's view of the pins in an organization's packages."""

    def __init__(self, actor: Actor, organization: Organization) -> None:
        self._actor, self._organization = actor, organization
        self._resolved: dict[str, Version | ImprintError] = {}

    def may_read(self, pin: Pin) -> bool:
        # A key with no limit reads all of the organization's registries, and all that its packages brought.
        if self._actor.key and self._actor.key.registries is None:
            return True
        found = self._resolve(pin)
        if isinstance(found, NotFound):
            # A prompt from another server has no grants here, so it is left to those who release it.
            return self._actor.may(OrgPermission.RELEASE, self._organization.pk)
        return isinstance(found, Version)

    def hides_any(self, *packages: PackageFile | None) -> bool:
        """If so, reports stay hidden too: their answers, calls and coverage can quote a pin."""
        return not all(self.may_read(pin) for package in packages if package for pin in package.pins)

    def version(self, pin: Pin) -> Version | None:
        """The pinned version, if it is on this server and the actor may read it."""
        found = self._resolve(pin)
        return found if isinstance(found, Version) else None

    def readable(self, package: PackageFile) -> PackageFile:
        """The package, with only the name and fingerprint of each pin that the actor may not read."""
        installed = package.installed
        allowed = (pin.id for pin in package.pins if pin.id in installed and self.may_read(pin))
        return package.with_installed({pin: installed[pin] for pin in allowed})

    def completed(self, package: PackageFile) -> PackageFile:
        """As `readable`, with the registry's text of the pins that were not installed."""
        installed = self.readable(package).installed
        for pin in package.pins:
            if pin.id not in installed and (version := self.version(pin)):
                installed[pin.id] = version.content
        return package.with_installed(installed)

    def _resolve(self, pin: Pin) -> Version | ImprintError:
        reference = f"{pin.name}@sha256:{pin.archive_sha256}"
        if reference not in self._resolved:
            try:
                self._resolved[reference] = resolve(self._actor, reference).version
            except ImprintError as error:
                self._resolved[reference] = error
        return self._resolved[reference]
