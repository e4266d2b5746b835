"""Every module here is imported, and every function marked `@row` in it becomes a row."""
