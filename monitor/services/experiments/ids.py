"""From an id as someone typed it to the id as it is stored."""

from collections.abc import Callable, Collection

from monitor.errors import BadArgument, NotFound
from monitor.intake.ids import UNSTORABLE, id_parts, joined_id
from monitor.protocol.columns import FILE
from monitor.services.people.access import Access
from monitor.store.ledger import Ledger
from monitor.store.lookalikes import as_seen, spelt_out

NO_SUCH_ID = "The experiment has no observation with that id. Ids are text: 007 is not 7."


def with_data(access: Access, typed: str) -> list[str]:
    """Find the id that was typed, or else those that look like it. Ids whose batches were withdrawn do not count."""
    return _having_cells(access.ledger, exact(access, typed)) or _having_cells(access.ledger, alike(access, typed))


def exact(access: Access, typed: str) -> list[str]:
    """Find the stored id that was typed, if there is one."""
    return list(access.ledger.latest(spellings(access, typed)))[:1]


def spellings(access: Access, typed: str) -> list[str]:
    """Give the id as typed, and as it is stored if it holds the name of a file that mentions someone erased."""
    typed = typed.strip()
    if UNSTORABLE.search(typed):
        return []
    return [typed, with_file_renamed(access, typed, access.ledger.name_to_store)]


def alike(access: Access, typed: str) -> list[str]:
    """Find the stored ids that look like what was typed, or whose spelt-out form it is."""
    typed = typed.strip()
    stored = access.ledger.ids() if typed else []
    seen = set(map(as_seen, spellings(access, as_seen(typed))))
    return [id_ for id_ in stored if as_seen(id_) in seen or spelt_out(id_) == typed]


def the_one(found: Collection[str]) -> str:
    if not found:
        raise NotFound(NO_SUCH_ID)
    if len(found) > 1:
        choices = " or ".join(map(spelt_out, sorted(found)))
        raise BadArgument("id", f"{len(found)} ids look like that. Type the one that you mean as {choices}")
    return next(iter(found))


def require_spelt_out(found: Collection[str], typed: str) -> None:
    """Where someone who was erased had an id that looks the same, a likeness is not enough."""
    if found and [spelt_out(id_) for id_ in found] != [typed.strip()]:
        choices = " or ".join(map(spelt_out, sorted(found)))
        raise BadArgument("id", f"an id that looks like that has been erased. To erase another, type it as {choices}")


def with_file_renamed(access: Access, id_: str, rename: Callable[[str], str]) -> str:
    """Give the id with another name for its file, if "@file" is part of it."""
    parts = id_parts(id_, access.protocol.columns.id)
    if FILE not in parts:
        return id_
    parts[FILE] = rename(parts[FILE])
    return joined_id(parts.values())


def _having_cells(ledger: Ledger, ids: list[str]) -> list[str]:
    return [id_ for id_, record in ledger.latest(ids).items() if "cells" in record]
