from releases.settings import *  # noqa: F403
