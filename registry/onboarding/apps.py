from django.apps import AppConfig


class OnboardingConfig(AppConfig):
    name = "registry.onboarding"
    # Released databases and backups know this app's migrations by this label.
    label = "signin"
