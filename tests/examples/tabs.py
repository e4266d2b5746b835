"""The editor's form without a browser: it posts what the page's script would."""

import json
import re
import secrets

from registry.catalog.drafts import open_draft
from registry.catalog.models import Draft
from registry.evaluations.examples import Examples, NewExample, examples_for, examples_of
from tests.admin.helpers import client_of

NAME = "route"
LISTS = {"choice": ("options", "value"), "score": ("scale", "label")}


class Tab:
    def __init__(self, world, draft):
        self.world, self.id, self.url = world, draft.pk, draft.get_absolute_url()
        self.client = client_of(world.admin)
        self.reload()

    @classmethod
    def open(cls, world, number=None, source=None, content=None):
        return cls(world, open_draft(world.access, NAME, number, source, content))

    def reload(self):
        page = self.client.get(self.url).text
        start = json.loads(re.search(r'<script id="start"[^>]*>(.*?)</script>', page, re.S)[1])
        self.state, self.base = start["formState"], {key: start[key] for key in ("revision", "digest")}

    @property
    def draft(self):
        return Draft.objects.get(pk=self.id)

    @property
    def rows(self):
        return self.state[LISTS[self.state["kind"]][0]]

    @property
    def field(self):
        return LISTS[self.state["kind"]][1]

    def post(self, call):
        return self.client.post(f"{self.url}/{call}", {"sheet": self.state, **self.base}, "application/json")

    def save(self):
        answer = self.post("save")
        assert answer.status_code == 200, answer.text
        self.base = {key: answer.json()[key] for key in self.base}

    def type(self, at, *names):
        """Each name is saved on the way."""
        for name in names:
            self.rows[at][self.field] = name
            self.save()

    def add(self, *names):
        self.rows.append({"key": secrets.token_hex(6), self.field: ""})
        self.type(-1, *names)

    def remove(self, at):
        del self.rows[at]
        self.save()

    def fork(self):
        return Tab(self.world, Draft.objects.get(pk=self.post("fork").json()["url"].rpartition("/")[2]))


def examples_in(world, view=None):
    """The view is a tab, a draft, a version, or else the entry's own page."""
    view = view.draft if isinstance(view, Tab) else view
    if view is None:
        return examples_of(world.access, NAME)
    if isinstance(view, Draft):
        return examples_for(world.access, view)
    return Examples(world.access, view.entry, view, None)


def keep(world, view=None, **expected):
    examples_in(world, view).add(
        [NewExample({"message": message}, name) for message, name in expected.items()]
    )


def shown(world, view=None):
    examples = examples_in(world, view)
    return {each.inputs["message"]: examples.expected(each) for each in examples.rows}
