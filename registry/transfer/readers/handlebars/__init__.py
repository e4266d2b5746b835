"""Handlebars and Mustache as Imprint's templates.

`tags` reads a text's tags and `tree` nests them. A `translation` turns the tree into pieces of Jinja, and
`writing` lays those out as a text. `helpers` is the translation for Handlebars itself.
"""
