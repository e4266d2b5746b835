from registry.accounts.attempts import *  # noqa: F403
