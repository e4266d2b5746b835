"""Handlebars and Mustache as Imprint's templates.

`tags` reads a text's tags and `tree` nests them. `translation` turns the tree into pieces of Jinja, with what
`values` knows of each value, and `writing` lays the pieces out as a text.
"""
