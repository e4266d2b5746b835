"""Import, export and backup.

An import goes from `readers`, which turn files into `items`, through `batches`, to `importing`, which
publishes them. The first three need no database, so the commands in `remote` run them on the user's machine
and send each batch to the API. For the import page, `uploads` keeps the batches on the server.

`exporting` writes a registry as the files of `export_format`. `backup` saves and restores every table.
"""
