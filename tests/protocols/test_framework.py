"""DRF's own machinery decides, and the API's habits hold on top of it."""

import base64
import gc
import weakref

import pytest
from django.test import Client, RequestFactory
from rest_framework.response import Response

from registry.api.base import ViewSet
from registry.api.openapi import operation
from registry.api.permissions import DenyAll
from registry.api.registries import CatalogViewSet
from registry.api.resolve import ResolveViewSet
from registry.api.versions import VersionViewSet
from tests.support.world import Api, prompt

R = "/registries/support"


@pytest.mark.parametrize("view, path", [(ResolveViewSet, "/resolve/support/greeting"), (CatalogViewSet, R)])
def test_a_views_permission_class_decides(world, api, monkeypatch, view, path):
    world.publish("greeting", "Hi")
    assert api.get(path).status_code == 200
    monkeypatch.setattr(view, "permission_classes", [DenyAll])
    for response in (api.get(path), Api(world.admin).get(path), Api().get(path)):
        assert (response.status_code, response.json()["code"]) == (403, "forbidden")


def test_a_view_that_names_no_permission_class_is_closed(world):
    class Forgetful(ViewSet):
        @operation()
        def show(self, request):
            return Response("secret")

    request = RequestFactory().get("/", headers={"Authorization": f"Bearer {world.key()}"})
    assert Forgetful.as_view({"get": "show"})(request).status_code == 403


@pytest.mark.parametrize("method", ["OPTIONS", "DELETE", "BODY"])
def test_a_wrong_method_is_told_the_right_ones(api, method):
    response = api.request(method, R)
    assert (response.status_code, response["Allow"]) == (405, "GET, PATCH, HEAD")
    assert response.json()["detail"] == {"allowed": ["GET", "PATCH", "HEAD"]}


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain", ""])
def test_json_is_spoken_whatever_the_headers_say(api, content_type):
    for body in ('{"description": "Ours"}', ""):
        headers = {"Accept": "text/html", "Content-Type": content_type}
        response = api.client.generic("PATCH", f"/api/v1{R}?format=xml", body, content_type, headers=headers)
        assert (response.json()["description"], response["Cache-Control"]) == ("Ours", "no-store")


def test_a_browser_is_judged_on_its_token_and_then_its_access_before_its_body_is_read(world):
    browser, token = Client(enforce_csrf_checks=True), "a" * 32
    browser.force_login(world.person("member@acme.example"))
    browser.cookies["csrftoken"] = token
    path = f"/api/v1{R}/entries/greeting/versions"
    responses = [browser.post(path, "{", "application/json", headers=h) for h in ({}, {"X-CSRFToken": token})]
    assert [response.json()["code"] for response in responses] == ["csrf_failed", "forbidden"]


def test_each_version_in_a_list_is_its_canonical_bytes(world, api):
    versions = [world.publish("greeting", prompt(text, config={"big": 1e21})) for text in ('"é"', "\\")]
    body = api.get(f"{R}/entries/greeting/versions").content
    assert all(b'"content":%s}' % version.canonical.encode() in body for version in versions)


def test_an_optional_field_is_written_only_where_it_is(world, api):
    entry = f"{R}/entries/greeting"
    api.patch(R, json={"allowBreaking": True})
    for text in ("Hi", "Hi {{name}}"):
        version = world.publish("greeting", text).number
        api.put(f"{entry}/labels/live", json={"version": version, "acceptBreaking": True})
    moves = api.get(f"{entry}/label-history").json()["results"]
    assert ["acceptedBreaking" in move for move in moves] == [True, False]


@pytest.mark.parametrize("tokens", ["", "p=", "p=soon", "p=%00", "o=-1", "r=1&p=2030-01-01", "p=é"])
def test_a_made_up_cursor_is_refused(api, tokens):
    cursor = base64.b64encode(f"{tokens}&".encode()).decode()
    response = api.client.get(f"/api/v1{R}/discarded-drafts", {"cursor": cursor})
    assert (response.status_code, response.json()["code"]) == (400, "invalid_cursor")


def test_a_request_and_its_response_are_freed_without_the_garbage_collector(world):
    headers = {"Authorization": f"Bearer {world.key()}"}
    request = RequestFactory().post("/", {"content": prompt("Hi")}, "application/json", headers=headers)
    gc.disable()
    try:
        response = VersionViewSet.as_view({"post": "publish"})(request, registry="support", name="greeting")
        assert response.status_code == 201
        held = weakref.ref(request), weakref.ref(response)
        del request, response
        assert [each() for each in held] == [None, None]
    finally:
        gc.enable()
