"""Prompty files: YAML front matter above one template, which lines such as `user:` divide into messages.

The format has two generations. The first has `model.api`, `model.parameters` and a `sample`. The second has
`model.id`, `model.options`, and inputs that each have a `kind`. They also differ in how they read the body.
"""

from .reader import read

__all__ = ["read"]
