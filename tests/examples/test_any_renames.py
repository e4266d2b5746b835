"""Random work on one entry, checked against a model in which each row has an identity."""

import random
from collections import defaultdict
from itertools import count, permutations

import pytest

from registry.catalog import drafts, recovery, revisions
from tests.examples.tabs import NAME, Tab, examples_in, keep, shown
from tests.support.world import choice

NAMES = ["a", "ab", "b", "c", "d", "e", "f"]


class Work:
    """A state is a list of `[identity, name]`. There is one for each version, draft and revision."""

    def __init__(self, world, seed):
        self.world, self.access, self.random = world, world.access, random.Random(seed)
        self.numbers, self.examples = count(), {}
        # By identity: each name that it has had, and those that it had as a draft's new row.
        self.names, self.first_names = defaultdict(set), defaultdict(set)
        self.versions, self.tabs, self.revisions, self.discarded = {}, {}, {}, []
        state, content = [[next(self.numbers), name] for name in NAMES[:3]], choice(*NAMES[:3])
        if seed % 2:
            self.versions[world.publish(NAME, content, "50.0.0")] = state
        self.adopt(Tab.open(world, content=content), state)

    def adopt(self, tab, state):
        self.tabs[tab] = [[*row] for row in state]
        self.note(tab)

    def note(self, tab):
        self.revisions[tab.id, tab.draft.revision] = [[*row] for row in self.tabs[tab]]
        in_base = dict(self.versions.get(tab.draft.base, []))
        for identity, name in self.tabs[tab]:
            self.names[identity].add(name)
            if identity not in in_base:
                self.first_names[identity].add(name)

    def free_name(self, tab):
        return self.random.choice([name for name in NAMES if name not in dict(self.tabs[tab]).values()])

    def passing(self):
        return self.random.sample(["", *NAMES], self.random.randrange(3))

    def rename(self, tab):
        at, name = self.random.randrange(len(tab.rows)), self.free_name(tab)
        tab.type(at, *self.passing(), name)
        self.tabs[tab][at][1] = name

    def swap(self, tab):
        state = self.tabs[tab]
        first, second = self.random.sample(range(len(state)), 2)
        state[first][1], state[second][1] = state[second][1], state[first][1]
        for at in (first, second):
            tab.type(at, state[at][1])

    def add(self, tab):
        if len(tab.rows) < len(NAMES) - 1:
            name = self.free_name(tab)
            tab.add(*self.passing(), name)
            self.tabs[tab].append([next(self.numbers), name])

    def remove(self, tab):
        if len(tab.rows) > 2:
            at = self.random.randrange(len(tab.rows))
            tab.remove(at)
            del self.tabs[tab][at]

    def reorder(self, tab):
        tab.rows.reverse()
        self.tabs[tab].reverse()
        tab.save()

    def reload(self, tab):
        tab.reload()

    def keep(self, tab):
        view, state = self.random.choice([(tab, self.tabs[tab])] * 3 + list(self.versions.items())[-2:])
        for identity, name in self.random.sample(state, 2):
            message = f"case {len(self.examples)}"
            keep(self.world, view, **{message: name})
            self.examples[message] = identity

    def earlier(self, tab):
        kept = revisions.list_revisions(self.access, tab.draft).values_list("revision", flat=True)
        return self.random.choice([each for each in kept if (tab.id, each) in self.revisions])

    def restore(self, tab):
        revision = self.earlier(tab)
        drafts.restore_revision(self.access, tab.draft, tab.draft.revision, revision)
        tab.reload()
        self.adopt(tab, self.revisions[tab.id, revision])

    def fork(self, tab):
        # The same text forked twice is one draft.
        tab.state["instructions"] = f"Which? {next(self.numbers)}"
        self.adopt(tab.fork(), self.tabs[tab])

    def open(self, tab=None):
        if self.versions:
            version = self.random.choice(list(self.versions))
            self.adopt(Tab.open(self.world, source=version.number), self.versions[version])

    def discard(self, tab):
        if self.versions or len(self.tabs) > 1:
            drafts.discard_draft(self.access, tab.draft)
            self.discarded.append((tab, self.tabs.pop(tab)))

    def bring_back(self, _):
        if self.discarded:
            tab, state = self.discarded.pop()
            recovery.bring_back(self.access, drafts.get_any_draft(self.access, NAME, tab.id))
            tab.reload()
            self.adopt(tab, state)

    def publish(self, tab):
        """Under any number, so that versions come out of order."""
        unique = next(self.numbers)
        tab.state["instructions"] = f"Which? {unique}"
        tab.save()
        number = f"{self.random.randrange(100)}.{unique}.0"
        draft = drafts.save_draft(self.access, tab.draft, tab.draft.revision, number=number)
        published = drafts.publish_draft(self.access, draft, draft.revision, accept_breaking=True)
        self.versions[published.version] = self.tabs.pop(tab)

    def step(self):
        if not self.tabs:
            self.open()
        tab = self.random.choice(list(self.tabs))
        edits = [self.rename, self.rename, self.swap, self.add, self.remove, self.reorder, self.reload]
        others = [
            self.restore,
            self.discard,
            self.bring_back,
            self.keep,
            self.keep,
            self.publish,
            self.publish,
        ]
        self.random.choice(edits + others + ([self.fork, self.open] if len(self.tabs) < 3 else []))(tab)
        if tab in self.tabs:
            self.note(tab)

    def check(self):
        views = {tab.draft: state for tab, state in self.tabs.items()} | self.versions
        for view, state in views.items():
            for message, name in shown(self.world, view).items():
                self.check_name(self.examples[message], name, state)
            other = self.random.choice(list(views))
            names = examples_in(self.world, view).naming.names_of(other)
            for identity, name in views[other]:
                self.check_name(identity, names.get(name, name), state)

    def check_name(self, identity, name, state):
        if identity in dict(state):
            assert name == dict(state)[identity]
        elif other := [each for each, its in state if its == name]:
            # A new row under a name that is free stands for the option that had it.
            assert any(self.first_names[a] & self.names[b] for a, b in permutations([identity, *other]))


@pytest.mark.parametrize("seed", [*range(4), 27, 36, 50, 55])
def test_an_example_stays_with_its_option_in_every_version_and_draft(world, seed):
    work = Work(world, seed)
    for _ in range(40):
        work.step()
        work.check()
