"""One rule decides who may do what, and a person's roles are whatever guardian says they are."""

import random

import pytest
from django.contrib.auth.models import Permission
from guardian.core import ObjectPermissionChecker
from guardian.shortcuts import assign_perm, remove_perm

from registry.accounts import keys, teams
from registry.accounts.actors import Actor
from registry.accounts.models import MemberRole, Scope
from registry.catalog import grants
from registry.catalog.access import Access, RegistryPermission, changes_since, registries_for
from registry.catalog.models import Registry, Role
from tests.support.world import OPERATOR, World


def allowed(actor, permission=RegistryPermission.READ):
    """The slugs that the single check allows, which must be those of the listing."""
    checked = {each.slug for each in Registry.objects.all() if Access(actor, each).allows(permission)}
    assert sorted(each.slug for each in registries_for(actor, permission)) == sorted(checked)
    return checked


def some_actors(chance, world):
    organization, slug = world.organization, world.organization.slug
    accesses = [world.add_registry(f"{slug}-{n}", chance.choice(["private", "public"])) for n in range(3)]
    people = [world.person(f"p{n}@{slug}.example", chance.choice(MemberRole.values)) for n in range(2)]
    teams.create_team(OPERATOR, organization, "team")
    teams.set_team_member(OPERATOR, organization, "team", people[0].email, True)
    for _ in range(5):
        grantee = chance.choice(["team", *(each.email for each in people)])
        grants.give_grant(chance.choice(accesses), grantee, chance.choice(Role.values))
    for person in people:
        person.is_superuser, person.is_active = chance.random() < 0.3, chance.random() < 0.8
        yield Actor(user=person)
    for scope in Scope.values:
        limit = chance.choice([None, [chance.choice(accesses).registry.slug]])
        yield Actor(key=keys.create_key(OPERATOR, organization, scope, scope, limit)[0])


@pytest.mark.parametrize("seed", range(4))
def test_the_listing_the_feed_and_the_single_check_agree(world, seed):
    chance = random.Random(seed)
    actors = [Actor(), OPERATOR, *some_actors(chance, world), *some_actors(chance, World("other", "theirs"))]
    answers = {frozenset(allowed(actor, permission)) for actor in actors for permission in RegistryPermission}
    assert len(answers) > 5
    for actor in actors:
        assert changes_since(actor, None).subscriber.readable == allowed(actor)


def test_guardian_decides(world, monkeypatch):
    person = world.person("pat@acme.example")
    actor = Actor(user=person)
    assign_perm("editor", person, world.registry)
    assert allowed(actor, RegistryPermission.EDIT) == {"support"}
    assert allowed(actor, RegistryPermission.PUBLISH) == set()
    remove_perm("editor", person, world.registry)
    assert allowed(actor) == set()
    every_role = Permission.objects.values_list("codename", flat=True)
    monkeypatch.setattr(ObjectPermissionChecker, "get_group_perms", lambda self, registry: every_role)
    assert Access(actor, world.registry).allows(RegistryPermission.ADMINISTER)


def test_only_a_grant_on_the_registry_to_an_active_person_counts(world):
    person = world.person("pat@acme.example")
    person.is_superuser = True
    person.user_permissions.add(Permission.objects.get(codename="reader"))
    assert allowed(Actor(user=person)) == set()
    world.admin.is_active = False
    assert allowed(Actor(user=world.admin)) == set()


def test_a_listing_is_one_query(world, django_assert_num_queries):
    for number in range(5):
        world.add_registry(f"more-{number}")
    with django_assert_num_queries(1):
        assert len(registries_for(Actor(user=world.admin))) == 6
