"""The `import` and `export` commands. They call a server's API, and load no database code."""
