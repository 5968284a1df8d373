"""Every test is held to SQLite 3.34 by `tests/support/oldest_sqlite.py`. These show that the hold is real."""

import pytest


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM note RETURNING key",
        "ALTER TABLE outbox DROP COLUMN reply",
        "SELECT facts ->> 'n' FROM event",
        "SELECT floor(1.5)",
        "CREATE TABLE other (x INTEGER) STRICT",
    ],
)
def test_sql_that_needs_a_newer_sqlite_fails_the_test_that_causes_it(quick_lab, statement):
    with pytest.raises(AssertionError, match=r"SQLite 3\.34 has no"):
        quick_lab.sql(statement)
