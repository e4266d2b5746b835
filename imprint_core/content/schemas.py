from imprint_client.schemas import *  # noqa: F403
