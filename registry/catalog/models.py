import json
import uuid
from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.functional import cached_property
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from imprint_client.templates import ContentJson
from imprint_core.content.models import Content, load
from registry.accounts.models import ApiKey, OrderedChoices, Organization


class Role(OrderedChoices):
    READER = "reader"
    EDITOR = "editor"
    PUBLISHER = "publisher"
    ADMIN = "admin"


class Visibility(models.TextChoices):
    PRIVATE = "private"
    PUBLIC = "public"


class EntryType(models.TextChoices):
    PROMPT = "prompt"
    DECISION = "decision", "Decision schema"


class Protocol(models.TextChoices):
    """Whose API a caller uses. The other tools' clients fill in a prompt themselves, by their own rules."""

    IMPRINT = "imprint"
    LANGFUSE = "langfuse"
    LITELLM = "litellm", "LiteLLM"


class Registry(models.Model):
    organization = models.ForeignKey(Organization, models.PROTECT, related_name="registries")
    slug = models.CharField(max_length=100, unique=True)
    description = models.TextField(blank=True)
    visibility = models.CharField(max_length=10, choices=Visibility, default=Visibility.PRIVATE)
    # Whether a publisher may accept a breaking change.
    allow_breaking = models.BooleanField(default=True)
    # Labels that only an admin may move.
    protected_labels = models.JSONField(default=list)
    # The provider that decides here; blank for the organization's default.
    provider = models.CharField(max_length=100, blank=True)
    # For how many days the decision log keeps inputs; 0 stores none.
    keep_inputs_days = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        permissions = [(role.value, role.label) for role in Role]

    def get_absolute_url(self) -> str:
        return reverse("registry", args=[self.slug])

    @property
    def public(self) -> bool:
        return self.visibility == Visibility.PUBLIC


class PersonGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(Registry, models.CASCADE, related_name="person_grants")


class TeamGrant(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Registry, models.CASCADE, related_name="team_grants")


class Entry(models.Model):
    registry = models.ForeignKey(Registry, models.PROTECT, related_name="entries", db_index=False)
    name = models.CharField(max_length=100)
    type = models.CharField(max_length=10, choices=EntryType)
    title = models.CharField(max_length=200, blank=True)
    description = models.TextField(blank=True)
    tags = models.JSONField(default=list)
    # The highest version that is not withdrawn.
    latest = models.ForeignKey("Version", models.PROTECT, null=True, related_name="+", db_index=False)
    # When a version was last published; null while there are only drafts.
    published_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["registry", "name"], name="one_entry_name")]
        indexes = [models.Index(fields=["registry", "published_at"], name="entries_by_time")]

    def get_absolute_url(self) -> str:
        return reverse("entry", args=[self.registry.slug, self.name])

    @property
    def ref(self) -> str:
        return f"{self.registry.slug}/{self.name}"


class Version(models.Model):
    """Never changed or deleted: see `immutability`."""

    entry = models.ForeignKey(Entry, models.PROTECT, related_name="versions", db_index=False)
    number = models.CharField(max_length=29)
    # The number with each part padded to nine digits, so that text order is version order.
    position = models.CharField(max_length=27)
    content_hash = models.CharField(max_length=71)
    # Versions with the same digest differ only in ways that can break no caller.
    interface = models.CharField(max_length=32)
    accepted_break = models.BooleanField(default=False)
    include_depth = models.PositiveSmallIntegerField(default=0)
    author = models.TextField()
    note = models.TextField(blank=True)
    published_at = models.DateTimeField(default=timezone.now)
    # The canonical bytes. Text, because PostgreSQL's JSON type reorders keys.
    canonical = models.TextField()
    # The content as typed, where includes were written out; otherwise blank.
    typed = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["entry", "position"], name="one_version_number"),
            models.UniqueConstraint(fields=["entry", "content_hash"], name="one_version_content"),
        ]
        indexes = [models.Index(fields=["entry", "interface", "position"], name="versions_by_interface")]

    def get_absolute_url(self) -> str:
        return reverse("version", args=[self.entry.registry.slug, self.entry.name, self.number])

    @property
    def ref(self) -> str:
        return f"{self.entry.ref}@{self.number}"

    @cached_property
    def content(self) -> ContentJson:
        return json.loads(self.canonical)

    @cached_property
    def parsed(self) -> Content:
        return load(self.content)

    @property
    def typed_content(self) -> ContentJson:
        """What a new draft starts from."""
        return json.loads(self.typed or self.canonical)

    @property
    def withdrawn(self) -> bool:
        return hasattr(self, "withdrawal")

    def cache_withdrawal(self, withdrawal: "Withdrawal | None") -> None:
        """Tells the instance what is already known, which saves it a query."""
        self._state.fields_cache["withdrawal"] = withdrawal


class SearchWords(models.Model):
    entry = models.OneToOneField(Entry, models.CASCADE, primary_key=True, related_name="search")
    words = models.TextField()


class Withdrawal(models.Model):
    version = models.OneToOneField(Version, models.PROTECT, primary_key=True, related_name="withdrawal")
    reason = models.TextField()
    time = models.DateTimeField(default=timezone.now)


class Inclusion(models.Model):
    """A version that another one includes, and the reference by which it was asked for."""

    version = models.ForeignKey(Version, models.PROTECT, related_name="inclusions")
    included = models.ForeignKey(Version, models.PROTECT, related_name="included_by")
    reference = models.TextField()


class VersionRenames(models.Model):
    """The renames that a schema's version was published with. They are no part of its fingerprint."""

    version = models.OneToOneField(Version, models.PROTECT, primary_key=True, related_name="+")
    follows = models.ForeignKey(Version, models.PROTECT, null=True, related_name="+", db_index=False)
    # From the names of options or levels in the version that it follows, to those in this one.
    renames = models.JSONField(default=dict)
    # The name that each row of its draft has here, by the row's key.
    rows = models.JSONField(default=dict)


class Label(models.Model):
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="labels", db_index=False)
    name = models.CharField(max_length=100)
    version = models.ForeignKey(Version, models.PROTECT, related_name="labels")
    moved_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["entry", "name"], name="one_label_name")]


class AbstractDraft(models.Model):
    number = models.CharField(max_length=29)
    base = models.ForeignKey(Version, models.PROTECT, null=True, related_name="+", db_index=False)
    created_by = models.ForeignKey("accounts.User", models.SET_NULL, null=True, related_name="+")
    author = models.TextField()
    # The name of each person or key that has changed the text, by their identity in the audit trail.
    writers = models.JSONField(default=dict)

    class Meta:
        abstract = True

    def lasting_fields(self) -> dict[str, Any]:
        """What a draft keeps when it is closed, and when it is reopened."""
        names = ("id", "number", "base_id", "created_by_id", "author", "writers", "created_at")
        return {name: getattr(self, name) for name in names}


class Draft(AbstractDraft):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="drafts", db_index=False)
    revision = models.PositiveIntegerField(default=1)
    saved_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    saved_at = models.DateTimeField(default=timezone.now)
    text = models.TextField()
    # Which option or level is which, whatever it is called by now: see `option_rows`.
    rows = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "number"], name="one_draft_number")]

    def get_absolute_url(self) -> str:
        return reverse("draft", args=[self.entry.registry.slug, self.entry.name, self.pk])

    @property
    def content(self) -> ContentJson:
        return json.loads(self.text)


class DraftRevision(models.Model):
    """What one save left in a draft. The last one is what the draft holds."""

    # No foreign key: the id is that of a Draft, and later of its ClosedDraft.
    draft_id = models.UUIDField()
    revision = models.PositiveIntegerField()
    number = models.CharField(max_length=29)
    saved_by = models.TextField()
    saved_at = models.DateTimeField()
    # The person or key, and their tab. Blank for a text that was not typed: a draft's start, or a restore.
    writer = models.TextField(blank=True)
    restored_from = models.PositiveIntegerField(null=True)
    # Whether its own writer made the next revision too. Only such a one is ever thinned out.
    interim = models.BooleanField(default=False)
    # For an interim revision, how many of its characters the next one removed.
    removed = models.PositiveIntegerField(default=0)
    text = models.TextField()
    rows = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["draft_id", "revision"], name="one_draft_revision")]

    @property
    def content(self) -> ContentJson:
        return json.loads(self.text)


class DiscardedEntry(models.Model):
    """What an entry with nothing published held when its last draft was discarded. It holds no name."""

    type = models.CharField(max_length=10, choices=EntryType)
    title = models.CharField(max_length=200, blank=True)
    description = models.TextField(blank=True)
    tags = models.JSONField(default=list)
    # The columns of each example.
    examples = models.JSONField(default=list)
    # The checks for all of them, as they were stored.
    checks_text = models.TextField(blank=True)


class ClosedDraft(AbstractDraft):
    """A draft that was published or discarded, under the id that it had. It holds no number."""

    id = models.UUIDField(primary_key=True)
    registry = models.ForeignKey(Registry, models.PROTECT, related_name="closed_drafts", db_index=False)
    name = models.CharField(max_length=100)
    # Set while the entry is gone.
    discarded_entry = models.ForeignKey(DiscardedEntry, models.PROTECT, null=True, related_name="drafts")
    created_at = models.DateTimeField()
    # Null for a discarded draft.
    published_as = models.ForeignKey(Version, models.PROTECT, null=True, related_name="+", db_index=False)
    closed_by = models.TextField()
    closed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["registry", "name"], name="closed_drafts_by_name")]

    @property
    def state(self) -> str:
        return "published" if self.published_as_id else "discarded"


class EntryAlias(models.Model):
    """A permanent name that an entry has in another tool, where names may hold any character."""

    registry = models.ForeignKey(Registry, models.PROTECT, related_name="+", db_index=False)
    name = models.CharField(max_length=512)
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="aliases")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["registry", "name"], name="one_entry_alias")]


class VersionAlias(models.Model):
    """A permanent integer for a version, for tools that count 1, 2, 3."""

    entry = models.ForeignKey(Entry, models.PROTECT, related_name="version_aliases", db_index=False)
    number = models.PositiveIntegerField()
    version = models.ForeignKey(Version, models.PROTECT, related_name="aliases")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "number"], name="one_version_alias")]


class LangfuseMetadata(models.Model):
    """How Langfuse's SDKs read a version of a prompt. It is no part of the fingerprint."""

    version = models.OneToOneField(Version, models.PROTECT, primary_key=True, related_name="reading")
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+", db_index=False)
    # Of its texts and config, by which it is found when an SDK sends them back.
    digest = models.CharField(max_length=32)
    # Whether its tags are the SDK's to run. Otherwise all but its variables is text.
    mustache = models.BooleanField()

    class Meta:
        db_table = "catalog_reading"
        indexes = [models.Index(fields=["entry", "digest", "version"], name="readings_by_digest")]


class Usage(models.Model):
    """How often a key asked an entry for a selector, and what it got last."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="usage", db_index=False)
    key = models.ForeignKey(ApiKey, models.CASCADE, related_name="+", db_index=False)
    selector = models.CharField(max_length=512)
    protocol = models.CharField(max_length=10, choices=Protocol, default=Protocol.IMPRINT)
    version = models.ForeignKey(Version, models.PROTECT, related_name="+", db_index=False)
    count = models.BigIntegerField()
    last_seen = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["entry", "key", "selector", "protocol"], name="one_usage")
        ]

    @property
    def follows_last_created(self) -> bool:
        """In Langfuse's API, `latest` is not the highest version."""
        return (self.protocol, self.selector) == (Protocol.LANGFUSE, "latest")
