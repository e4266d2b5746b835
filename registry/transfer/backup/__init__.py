"""The work of the `backup` and `restore` commands, which starts in `installation`."""
