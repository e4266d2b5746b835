from rest_framework.fields import DictField, IntegerField
from rest_framework.request import Request
from rest_framework.response import Response

from registry.accounts.audit_log import narrow, organization_trail
from registry.api.base import OrganizationViewSet, RegistryViewSet
from registry.api.openapi import operation, page_of
from registry.api.serializers import Serializer, Text, Time
from registry.catalog.access import RegistryPermission
from registry.catalog.registries import registry_trail


class AuditQuerySerializer(Serializer):
    actor = Text(required=False, allow_blank=True, max_length=300)
    action = Text(required=False, allow_blank=True, max_length=50, help_text="An action, or its start.")
    since = Time(required=False)
    until = Time(required=False)


class AuditRecordSerializer(Serializer):
    id = IntegerField()
    time = Time()
    actor = Text()
    action = Text()
    target = Text()
    registry = Text(allow_blank=True)
    detail = DictField()


class OrganizationAuditViewSet(OrganizationViewSet):
    @operation(page_of(AuditRecordSerializer), query=AuditQuerySerializer)
    def list_audit(self, request: Request) -> Response:
        """Newest first."""
        return self.paginate(narrow(organization_trail(self.actor, self.organization), **self.query), "-id")


class RegistryAuditViewSet(RegistryViewSet):
    permission = RegistryPermission.ADMINISTER

    @operation(page_of(AuditRecordSerializer), query=AuditQuerySerializer)
    def list_registry_audit(self, request: Request, registry: str) -> Response:
        """Newest first."""
        return self.paginate(narrow(registry_trail(self.access), **self.query), "-id")
