"""Holds every statement that the tests cause to SQLite 3.34, which RHEL 9 has, whichever version is installed."""

import re
import sqlite3
from contextlib import contextmanager
from unittest.mock import patch

from sqlalchemy import Engine, event

_NEWER_FUNCTIONS = (
    "a?(sin|cos|tan)h?|atan2|ceil|ceiling|degrees|exp|floor|ln|log|log2|log10|mod|pi|pow|power|radians|sign|sqrt|trunc"
    r"|concat|concat_ws|format|if|octet_length|string_agg|timediff|unhex|unistr|unixepoch|jsonb\w*"
    "|json_error_position|json_pretty"
)
_NEWER_SYNTAX = (
    r"\bRETURNING\b",
    r"\bALTER TABLE \S+ DROP\b",
    r"\bMATERIALIZED\b",
    r"\bON CONFLICT\b.*\bON CONFLICT\b",
    r"\bON CONFLICT DO UPDATE\b",
    r"\) ?(WITHOUT ROWID, ?)?STRICT\b|, ?STRICT\b",
    r"\btable_list\b",
    r"->",
    r"\b(RIGHT|FULL) (OUTER )?JOIN\b",
    r"\bIS (NOT )?DISTINCT FROM\b",
    r"\b(group_concat|json_group_\w+)\([^()]*\bORDER BY\b",
    rf"\b({_NEWER_FUNCTIONS})\(",
)
_NEWER = re.compile("|".join(_NEWER_SYNTAX), re.IGNORECASE)


def _refuse_what_is_newer(connection, cursor, statement, *_):
    if connection.dialect.name == "sqlite":
        without_text = re.sub(r"'[^']*'", "''", statement)
        found = _NEWER.search(" ".join(without_text.split()))
        assert not found, f"SQLite 3.34 has no {found[0]!r}: {statement}"


@contextmanager
def enforced():
    # SQLAlchemy adds RETURNING of its own accord, unless the version is too old for it.
    with patch.object(sqlite3.dbapi2, "sqlite_version_info", (3, 34, 1)):
        event.listen(Engine, "before_cursor_execute", _refuse_what_is_newer)
        yield
        event.remove(Engine, "before_cursor_execute", _refuse_what_is_newer)
