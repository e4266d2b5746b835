from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from registry.accounts.actors import OrgPermission
from registry.accounts.models import AuditRecord
from registry.accounts.trail import narrow, organization_trail
from registry.api.fields import PageQuery, Shape, Text, Time
from registry.api.legacy import View
from registry.api.openapi import list_of, operation
from registry.catalog.access import RegistryPermission
from registry.catalog.registries import registry_trail


class Filters(Shape):
    actor = Text(required=False, allow_blank=True, max_length=300)
    action = Text(required=False, allow_blank=True, max_length=50, help_text="An action, or its start.")
    since = Time(required=False)
    until = Time(required=False)


class Record(Shape):
    id = serializers.IntegerField()
    time = Time()
    actor = Text()
    action = Text()
    target = Text()
    registry = Text(allow_blank=True)
    detail = serializers.DictField()


class Trail(View):
    def show(self, trail: QuerySet[AuditRecord]) -> HttpResponse:
        fields = Record._declared_fields
        records = narrow(trail, **self.query(Filters))
        return self.page(records, "-id", lambda record: {name: getattr(record, name) for name in fields})


class OrganizationTrail(Trail):
    @operation("listAudit", list_of(Record), query=[Filters, PageQuery])
    def get(self, request: HttpRequest) -> HttpResponse:
        """Newest first."""
        return self.show(organization_trail(self.actor, self.organization(OrgPermission.ADMINISTER)))


class RegistryTrail(Trail):
    permission = RegistryPermission.ADMINISTER

    @operation("listRegistryAudit", list_of(Record), query=[Filters, PageQuery])
    def get(self, request: HttpRequest) -> HttpResponse:
        """Newest first."""
        return self.show(registry_trail(self.access))


urlpatterns = [
    path("audit", OrganizationTrail.as_view()),
    path("registries/<registry>/audit", RegistryTrail.as_view()),
]
