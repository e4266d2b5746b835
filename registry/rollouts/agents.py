"""What the lists and the pages show of agents."""

from django.db.models import Count, OuterRef, QuerySet, Subquery, Sum
from msgspec import Struct

from imprint_client.errors import ErrorCode, NotFound
from imprint_client.references import clean_name
from registry.rollouts.models import Agent, Package, PendingApproval, RunCount
from registry.rollouts.store import DatabaseStore


class VersionRuns(Struct):
    digest: str
    source_revision: str
    admitted: int = 0
    # Finished runs, by the model identity that the provider returned.
    models: list[tuple[str, int]] = []


def list_agents(store: DatabaseStore) -> QuerySet[Agent]:
    runs = RunCount.objects.filter(agent=OuterRef("pk"), model="").values("agent").annotate(total=Sum("runs"))
    waiting = PendingApproval.objects.filter(agent=OuterRef("pk")).values("agent").annotate(total=Count("pk"))
    return (
        Agent.objects.filter(organization=store.organization)
        .annotate(runs=Subquery(runs.values("total")), waiting=Subquery(waiting.values("total")))
        .order_by("name")
    )


def get_agent(store: DatabaseStore, name: str) -> Agent:
    agent = Agent.objects.filter(organization=store.organization, name=clean_name(name, "agent name")).first()
    if agent is None:
        raise NotFound(ErrorCode.AGENT_NOT_FOUND, f"{store.tenant} has no agent {name}.")
    return agent


def waiting_plans(agent: Agent) -> QuerySet[PendingApproval]:
    pending = PendingApproval.objects.filter(agent=agent).order_by("-pk")
    return pending.select_related("review").defer("review__document")


def runs_by_version(agent: Agent, digests: list[str]) -> list[VersionRuns]:
    packages = Package.objects.filter(agent=agent, digest__in=digests)
    revisions = dict(packages.values_list("digest", "source_revision"))
    versions = {digest: VersionRuns(digest, revisions.get(digest, "")) for digest in digests}
    for count in RunCount.objects.filter(agent=agent, package_digest__in=digests).order_by("-runs"):
        if count.model:
            versions[count.package_digest].models.append((count.model, count.runs))
        else:
            versions[count.package_digest].admitted = count.runs
    return list(versions.values())
