from registry.accounts.models import Attempt, OperatorLink  # noqa: F401
