"""Pages link to each other by the names in the URL map, so that a route can move."""

import re
from pathlib import Path

import pytest
from django.urls import URLResolver

from registry.web import urls

ROOT = Path(__file__).resolve().parents[2]
# A path from the root, or one that is put together from another.
BY_HAND = {
    "templates/**/*.html": r"""="/|(href|action|hx-get|hx-post)="\{\{[^}]*\}\}[/@]|\|add:["']/""",
    "registry/web/**/*.py": r"""["']/(?!api/")[a-z]|redirect\(f?["']/|redirect\(f"\{[^}]*\}/""",
    "static/js/**/*.js": r"""["'`]/[a-z]|\$\{start\.url\}""",
}


def routes(patterns):
    for pattern in patterns:
        yield from routes(pattern.url_patterns) if isinstance(pattern, URLResolver) else [pattern]


def test_every_route_has_a_name_of_its_own():
    names = [route.name for route in routes(urls.urlpatterns)]
    assert None not in names
    assert len(names) == len(set(names)) > 50


@pytest.mark.parametrize("files", BY_HAND)
def test_no_address_is_built_by_hand(files):
    lines = [(path, line) for path in ROOT.glob(files) for line in path.read_text().splitlines()]
    assert lines
    assert [f"{path.name}: {line.strip()}" for path, line in lines if re.search(BY_HAND[files], line)] == []


def test_every_route_that_a_template_names_exists():
    """A link that only a rare state shows would otherwise fail only in that state."""
    text = "".join(path.read_text() for path in ROOT.glob("templates/**/*.html"))
    named = set(re.findall(r"""\{% (?:url|tab "[^"]+") ["'](\w+)["']""", text))
    assert len(named) > 40
    assert named <= {route.name for route in routes(urls.urlpatterns)}
