from registry.accounts.signin import *  # noqa: F403
