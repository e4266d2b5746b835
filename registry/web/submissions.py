"""Makes a double submit harmless: a repeat of a form gets the first one's redirect, from any worker."""

import asyncio
import base64
import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from cryptography.fernet import Fernet
from django.conf import settings
from django.db import DatabaseError, IntegrityError, transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils import timezone
from django.utils.crypto import salted_hmac

from imprint_client.errors import ErrorCode, Unavailable
from registry.database.threads import in_thread
from registry.responses import Deferred
from registry.web.errors import error_page
from registry.web.models import Submission

KEPT = timedelta(minutes=2)
WAIT_SECONDS = 30
POLL_SECONDS = 0.05

_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")


class SubmitOnceMiddleware:
    """Goes before the session and CSRF middleware, because signing in changes both of their cookies."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        form = PostedForm.find(request)
        if form is None:
            return self.get_response(request)
        return self._answer(request, form) or Deferred(lambda: self._wait(request, form))

    def _answer(self, request: HttpRequest, form: "PostedForm") -> HttpResponse | None:
        """None while an earlier copy of this form is still being worked on."""
        if not form.claim():
            answer = form.answer()
            if answer is None:
                return None
            # Anyone can make up a form, so only the browser that sent the first one is given its cookies.
            return _replay(answer) if form.browser in answer["browsers"] else self.get_response(request)
        response = self.get_response(request)
        # The person must hear the result even if the database has just gone.
        with suppress(DatabaseError):
            # A form that did its work redirects. One that was refused changed nothing, and may be retried.
            if response.status_code == 302:
                form.finish(response)
            else:
                form.release()
        return response

    async def _wait(self, request: HttpRequest, form: "PostedForm") -> HttpResponse:
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
            if response := await in_thread(self._answer, request, form):
                return response
        said = "This form was sent already, and has not been answered yet. Look at the page before you retry."
        return error_page(request, Unavailable(ErrorCode.STILL_WORKING, said))


class PostedForm:
    """Two POSTs are the same form if they come from one load of a page, with the same values."""

    @classmethod
    def find(cls, request: HttpRequest) -> "PostedForm | None":
        cookie = request.COOKIES.get(settings.CSRF_COOKIE_NAME)
        if request.method != "POST" or request.content_type not in _FORMS or not cookie:
            return None
        if request.path.startswith("/api/"):
            return None
        fields = dict(request.POST.lists())
        token = fields.pop("csrfmiddlewaretoken", [""])[-1]
        # The script numbers each page. Without it, Django's masked token differs from page to page too.
        if "page_id" not in fields and len(token) != CSRF_TOKEN_LENGTH:
            return None
        files = [(each.name, _digest(each)) for _, chosen in request.FILES.lists() for each in chosen]
        return cls(json.dumps([request.get_full_path(), fields.get("page_id", token), fields, files]), cookie)

    def __init__(self, text: str, cookie: str) -> None:
        self.browser = _keyed("browser", cookie).hex()
        self._id = _keyed("id", text).hex()
        self._rows = Submission.objects.filter(pk=self._id)
        # The key is not stored, so only someone who has the form can read the answer.
        self._cipher = Fernet(base64.urlsafe_b64encode(_keyed("cipher", text)))

    def claim(self) -> bool:
        try:
            with transaction.atomic():
                Submission.objects.filter(sent_at__lt=timezone.now() - KEPT).delete()
                Submission.objects.create(id=self._id, browser=self.browser)
        except IntegrityError:
            return False
        return True

    def answer(self) -> dict[str, Any] | None:
        stored = self._rows.values_list("answer", flat=True).first()
        return json.loads(self._cipher.decrypt(stored)) if stored else None

    def finish(self, response: HttpResponse) -> None:
        renewed = response.cookies.get(settings.CSRF_COOKIE_NAME)
        answer = {
            "browsers": [self.browser, *([_keyed("browser", renewed.value).hex()] if renewed else [])],
            "location": response["Location"],
            "cookies": [[name, each.value, dict(each)] for name, each in response.cookies.items()],
        }
        with transaction.atomic():
            # After another form, the same one is meant again: someone adds, removes, goes back and adds.
            Submission.objects.filter(~Q(answer=""), browser=self.browser).delete()
            self._rows.update(answer=self._cipher.encrypt(json.dumps(answer).encode()).decode())

    def release(self) -> None:
        self._rows.delete()


def _replay(answer: dict[str, Any]) -> HttpResponse:
    response = HttpResponseRedirect(answer["location"], headers={"Cache-Control": "no-store"})
    for name, value, attributes in answer["cookies"]:
        response.cookies[name] = value
        response.cookies[name].update(attributes)
    return response


def _keyed(purpose: str, text: str) -> bytes:
    return salted_hmac(f"{__name__}.{purpose}", text, algorithm="sha256").digest()


def _digest(file: Any) -> str:
    digest = hashlib.sha256(file.read()).hexdigest()
    file.seek(0)
    return digest
