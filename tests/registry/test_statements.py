"""Resolving and publishing are the hot paths, so each statement that they send is counted."""

from contextlib import contextmanager

import pytest
from django.db import connection

from tests.registry.conftest import E


@contextmanager
def statements(expected):
    """Without those of the transaction and its lock, which differ between the databases."""
    sent = []

    def note(execute, statement, *more):
        if "SAVEPOINT" not in statement and "advisory" not in statement:
            sent.append(statement)
        return execute(statement, *more)

    with connection.execute_wrapper(note):
        yield
    assert len(sent) == expected, "\n".join(sent)


@pytest.mark.parametrize("selector", [None, "1.0.0", "^1", "production"])
def test_a_resolve_reads_the_key_and_the_version(api, send, at, selector):
    send("Hi"), api.put(f"{E}/greeting/labels/production", json={"version": "1.0.0"})
    with statements(2):
        assert at(selector) == "1.0.0"


@pytest.mark.parametrize("number", [None, "1.0.1"])
def test_a_publish_is_three_reads_and_six_writes(send, number):
    send("Hi")
    # PostgreSQL takes four of the writes as one statement.
    with statements(6 if connection.vendor == "postgresql" else 9):
        assert send("Hello", number).status_code == 201


def test_a_label_moves_in_five_reads_and_two_writes(api, send):
    send("Hi"), send("Hello"), api.put(f"{E}/greeting/labels/production", json={"version": "1.0.0"})
    with statements(7):
        assert api.put(f"{E}/greeting/labels/production", json={"version": "1.0.1"}).status_code == 200
