"""How people get in: the first start, links, passwords, single sign-on and the limit on attempts."""
