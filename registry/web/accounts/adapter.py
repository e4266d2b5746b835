from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.http import HttpRequest, HttpResponse

from registry.accounts import attempts


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "email_password_mismatch": "The address or the password is wrong."
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def authenticate(self, request: HttpRequest, **credentials: Any) -> Any:
        check = super().authenticate
        credentials["email"] = email = credentials["email"].lower()
        return attempts.limited(request, email, lambda: check(request, **credentials))

    def post_login(self, request: HttpRequest, user: Any, **options: Any) -> HttpResponse:
        response = super().post_login(request, user, **options)
        attempts.remember_browser(response, user)
        return response

    def add_message(self, *arguments: Any, **options: Any) -> None:
        """Drops allauth's messages, because the header already shows who is signed in."""
