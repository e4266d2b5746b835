from argparse import ArgumentParser
from typing import Any

from django import forms

from imprint_client.errors import ErrorCode, Invalid
from registry.accounts.actors import OPERATOR
from registry.accounts.invitations import invite
from registry.accounts.models import MemberRole
from registry.accounts.organizations import find_organization
from registry.addresses import server_url
from registry.database.command import DatabaseCommand


class Command(DatabaseCommand):
    help = "Prints an invitation's link. Example: invite admin@example.com --organization acme --role admin"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("email")
        parser.add_argument("--organization", required=True, metavar="SLUG")
        parser.add_argument("--role", choices=MemberRole.values, default=MemberRole.MEMBER.value)

    def run(self, **options: Any) -> dict[str, str]:
        try:
            email = forms.EmailField(max_length=254).clean(options["email"])
        except forms.ValidationError:
            message = f"{options['email']!r} is not an email address."
            raise Invalid(ErrorCode.INVALID_REQUEST, message) from None
        organization = find_organization(options["organization"])
        _, path = invite(OPERATOR, organization, email, options["role"])
        return {"link": server_url() + path}
