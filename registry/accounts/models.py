from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import Group, PermissionsMixin
from django.db import models
from django.utils import timezone


class OrderedChoices(models.TextChoices):
    """Choices of which each includes those before it."""

    def includes(self, other: str) -> bool:
        order = list(type(self))
        return order.index(self) >= order.index(type(self)(other))


class MemberRole(OrderedChoices):
    MEMBER = "member"
    RELEASER = "releaser"
    ADMIN = "admin"


class Scope(OrderedChoices):
    READ = "read"
    DECIDE = "decide"
    PUBLISH = "publish"
    ADMIN = "admin"


class User(AbstractBaseUser, PermissionsMixin):
    email = models.EmailField(unique=True)
    name = models.CharField(max_length=100)
    is_active = models.BooleanField(default=True)
    date_joined = models.DateTimeField(default=timezone.now)

    objects = BaseUserManager["User"]()

    USERNAME_FIELD = EMAIL_FIELD = "email"
    REQUIRED_FIELDS = ["name"]


class Organization(models.Model):
    slug = models.CharField(max_length=100, unique=True)
    name = models.CharField(max_length=100)
    # A plan must be approved by a person other than the one who submitted it.
    separate_approver = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)


class Membership(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=MemberRole)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "user"], name="one_membership")]


class Team(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="teams")
    slug = models.CharField(max_length=100)
    # django-guardian grants to groups, so the group holds the team's members.
    group = models.OneToOneField(Group, models.CASCADE, related_name="team")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "slug"], name="one_team_slug")]


class Invitation(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="invitations")
    email = models.EmailField()
    role = models.CharField(max_length=10, choices=MemberRole)
    digest = models.CharField(max_length=64, unique=True)
    invited_by = models.TextField()
    # The inviter's identity, so that their links end with their right to invite.
    inviter = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()


class ApiKey(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="keys")
    name = models.CharField(max_length=100)
    scope = models.CharField(max_length=10, choices=Scope)
    digest = models.CharField(max_length=64, unique=True)
    # The key's first characters, by which people recognise it.
    hint = models.CharField(max_length=12)
    # The slugs that the key is limited to, or null for all of the organization's.
    registries = models.JSONField(null=True)
    created_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    @property
    def identity(self) -> str:
        return f"{self.name} (key {self.pk})"

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class OperatorLink(models.Model):
    """Printed for the operator. It sets this person's password or, with none, makes the first admin."""

    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    class Meta:
        db_table = "signin_operatorlink"


class Attempt(models.Model):
    """A password that was wrong, or is being checked, counted towards one limit."""

    # A keyed digest, because people type passwords into the address field.
    counter = models.CharField(max_length=64, db_index=True)
    time = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        db_table = "signin_attempt"
