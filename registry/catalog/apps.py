from django.apps import AppConfig
from django.db.models.signals import post_migrate


class CatalogConfig(AppConfig):
    name = "registry.catalog"

    def ready(self) -> None:
        from registry.accounts.memberships import member_leaving
        from registry.accounts.teams import team_ending
        from registry.catalog.grants import end_grants, end_team_grants
        from registry.catalog.immutability import install_triggers

        post_migrate.connect(install_triggers, sender=self)
        member_leaving.connect(end_grants)
        team_ending.connect(end_team_grants)
