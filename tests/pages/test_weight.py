"""A page's cost does not grow with what the registry holds."""

import gzip

from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext

from registry.catalog import drafts, labels
from tests.pages.scenery import call, chat, furnish


def test_each_page_makes_a_fixed_number_of_queries(client, world):
    pages = furnish(world)
    client.force_login(world.admin)

    def count(path):
        with CaptureQueriesContext(connection) as queries:
            assert client.get(path).status_code == 200
        return len(queries)

    few = {name: count(path) for name, path in pages.items()}
    for n in range(8):
        world.add_registry(f"more-{n}")
        world.publish(f"more-{n}", f"Also brief. {{{{> support/tone}}}} {n}")
        world.publish("advisor", chat(f"Older {n}"), f"0.{n}.0")
        labels.move_label(world.access, "advisor", f"label-{n}", f"0.{n}.0")
        labels.move_label(world.access, f"more-{n}", "production", "1.0.0")
        drafts.open_draft(world.access, "advisor")
        call(world, f"key-{n}", "support/advisor@^1")
    assert {name: count(path) for name, path in pages.items()} == few
    assert 0 < max(few.values()) <= 30, few


def test_all_scripts_together_are_under_200_kb_gzipped():
    scripts = list(settings.STATICFILES_DIRS[0].rglob("*.js"))
    assert "codemirror.js" in {script.name for script in scripts}
    assert sum(len(gzip.compress(script.read_bytes(), 6)) for script in scripts) < 200_000
