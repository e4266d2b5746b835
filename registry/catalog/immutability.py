"""Triggers by which the database itself refuses to change or delete a version."""

from typing import Any

from django.db import connections

_REFUSAL = "a published version never changes"

_STATEMENTS = {
    "sqlite": [
        f"""CREATE TRIGGER IF NOT EXISTS version_no_update BEFORE UPDATE ON catalog_version
            BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END""",
        f"""CREATE TRIGGER IF NOT EXISTS version_no_delete BEFORE DELETE ON catalog_version
            BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END""",
        # INSERT OR REPLACE removes the row in its way without firing the trigger above.
        f"""CREATE TRIGGER IF NOT EXISTS version_no_replace BEFORE INSERT ON catalog_version
            WHEN EXISTS (SELECT 1 FROM catalog_version WHERE id = NEW.id)
              OR EXISTS (SELECT 1 FROM catalog_version
                         WHERE entry_id = NEW.entry_id AND position = NEW.position)
              OR EXISTS (SELECT 1 FROM catalog_version
                         WHERE entry_id = NEW.entry_id AND content_hash = NEW.content_hash)
            BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END""",
    ],
    "postgresql": [
        f"""CREATE OR REPLACE FUNCTION refuse_version_change() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN RAISE EXCEPTION '{_REFUSAL}' USING ERRCODE = 'integrity_constraint_violation'; END $$""",
        # A statement trigger, because row triggers miss TRUNCATE.
        """CREATE OR REPLACE TRIGGER version_no_change BEFORE UPDATE OR DELETE OR TRUNCATE
           ON catalog_version FOR EACH STATEMENT EXECUTE FUNCTION refuse_version_change()""",
    ],
}


def install_triggers(using: str, **_: Any) -> None:
    """Runs after every migration, because SQLite drops a table's triggers when it rebuilds it."""
    database = connections[using]
    if "catalog_version" in database.introspection.table_names():
        with database.cursor() as cursor:
            for statement in _STATEMENTS[database.vendor]:
                cursor.execute(statement)
