"""Taking an erased participant's id out of other people's records, where it stands in the name of a shared file."""

import secrets
from collections.abc import Callable, Collection, Iterator
from functools import cache
from posixpath import basename, splitext
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import update

from monitor.intake.ids import id_parts, likenesses
from monitor.intake.problems import printable
from monitor.protocol.columns import FILE
from monitor.services.experiments import ids
from monitor.services.people.access import Access
from monitor.store import chain, mentions
from monitor.store.chain import StoredRevision
from monitor.store.lookalikes import as_seen
from monitor.store.models import Revision
from monitor.store.tombstones import Tombstones

_HASH_LENGTH = 64  # an origin is a file's hash, a space, and its name
_OF_COLUMNS = ("cells", "columns", "filters", "by_hand", "group", "row")  # tables whose keys are columns


def words_for(access: Access, id_: str, theirs: list[StoredRevision]) -> set[str]:
    """Give the words by which a reason or a file's name could point to the participant."""
    columns = access.protocol.columns.id
    others = []
    if FILE in columns or len(columns) > 1:  # only such an id has parts, which others may share
        others = [other for other in access.ledger.ids() if other != id_]
    words = {id_} | _own_parts(id_, columns, others)
    if columns == [FILE]:
        # ANNA77.csv must also be known in ANNA77.log. But "data", of data.csv, may be in every file's name.
        stem = splitext(id_)[0]
        if _has_a_digit(stem) or not any(map(finder_of({stem}).are_mentioned, others)):
            words = words - {id_} | {stem}
    elif mentions.is_common(id_):
        # In one of their own files, such as dyad_3_4.csv, even a small number is taken to mean them.
        finder = finder_of({id_})
        words |= {name for name in _file_names(theirs) if finder.masked(name, about_them=True) != name}
    return words | set(map(printable, words))


def rewrite_file_names(access: Access) -> list[tuple[int, int, str]]:
    """Give an alias to each stored name that mentions someone erased.

    A rewritten revision keeps its old digest as its seal, so the chain still holds. Returns the event, position and
    new digest of each, for the event that vouches for them from now on.
    """
    ledger = access.ledger
    name_to_store = cache(ledger.name_to_store)
    rewritten = []
    for revision in ledger.stored_revisions():
        renamed = _renamed(access, revision, name_to_store)
        if renamed != revision:
            rewritten.append(renamed._replace(salt=secrets.token_hex(16), seal=chain.seal_of(revision)))
    for revision in rewritten:
        overwrite(access, revision)
    return [(revision.event, revision.position, chain.digest_of_content(revision)) for revision in rewritten]


def overwrite(access: Access, revision: StoredRevision) -> None:
    """What was derived from the revision goes too, and is worked out again if it is needed."""
    likeness = likenesses([revision.subject])[0] if revision.subject else None
    statement = update(Revision).filter_by(
        experiment_id=access.ledger.id, event=revision.event, position=revision.position
    )
    access.ledger.connection.execute(
        statement.values(
            subject=revision.subject,
            record=revision.record,
            origin=revision.origin,
            salt=revision.salt,
            seal=revision.seal,
            trials=revision.trials,
            likeness=None if likeness == revision.subject else likeness,
            derived=None,
        )
    )


def still_mentioning(access: Access, words: Collection[str]) -> list[str]:
    """Find other ids whose id or values mention the participant. Those are data, which an erasure must not change."""
    distinctive = _distinctive(words)
    if not distinctive:
        return []
    finder = finder_of(distinctive)
    sought = set(map(mentions.bare, distinctive))
    found = {}
    for revision in access.ledger.stored_revisions():
        text = f"{revision.subject} {revision.record} {revision.trials}"
        plain = mentions.bare(as_seen(text))
        if revision.subject and any(word in plain for word in sought):  # a cheap first test
            texts = [
                revision.subject,
                *_texts_in([from_json(one) for one in (revision.record, revision.trials) if one]),
            ]
            if any(map(finder.are_mentioned, texts)):
                found[revision.subject] = True
    return list(found)


def is_in_protocol(access: Access, words: Collection[str]) -> bool:
    finder = finder_of(_distinctive(words))
    versions = [version.protocol for version in access.ledger.protocols()]
    return any(map(finder.are_mentioned, _texts_in(versions)))


def _distinctive(words: Collection[str]) -> set[str]:
    return {mentions.trimmed(word) for word in words if not mentions.is_common(word)} - {""}


def _own_parts(id_: str, columns: list[str], others: list[str]) -> set[str]:
    """Of an id such as `site A / ANNA77` or `data/ANNA77.csv`, give the codes that are in nobody else's."""
    own = {part for part in _parts(id_, columns) if _has_a_digit(part) and not mentions.is_common(part)}
    for other in others:
        own -= _parts(other, columns)
    return own


def _parts(id_: str, columns: list[str]) -> set[str]:
    parts = id_parts(id_, columns)
    if FILE in parts:
        parts[FILE] = splitext(basename(parts[FILE]))[0]
    return set(parts.values())


def _has_a_digit(text: str) -> bool:
    return any(character.isdigit() for character in text)


def finder_of(words: Collection[str]) -> Tombstones:
    """Give tombstones that are never stored, to find just these words."""
    return Tombstones().adding([], words)


def _file_names(revisions: list[StoredRevision]) -> set[str]:
    names = set()
    for revision in revisions:
        parts = from_json(revision.trials) if revision.trials else from_json(revision.record or "{}").get("trials", [])
        names |= {part["file"] for part in parts if isinstance(part, dict)}
    return names


def _renamed(access: Access, revision: StoredRevision, name_to_store: Callable[[str], str]) -> StoredRevision:
    if revision.subject is None or revision.record is None:
        return revision
    if FILE in access.protocol.columns.id:
        revision = revision._replace(subject=ids.with_file_renamed(access, revision.subject, name_to_store))
    if revision.origin:
        name = name_to_store(revision.origin[_HASH_LENGTH + 1 :])
        revision = revision._replace(origin=f"{revision.origin[:_HASH_LENGTH]} {name}")
    by_file = FILE in access.protocol.columns.run + access.protocol.columns.session
    if revision.record and (
        by_file or 'file":' in revision.record
    ):  # most records name no file, and need not be parsed
        revision = revision._replace(record=_text_with_names(revision.record, name_to_store, by_file=by_file))
    if revision.trials:
        revision = revision._replace(trials=_text_with_names(revision.trials, name_to_store, by_file=by_file))
    return revision


def _text_with_names(text: str, name_to_store: Callable[[str], str], *, by_file: bool) -> str:
    """Files are named under "file" and in the column "@file". `by_file` means that they name runs or sessions too."""
    keys = ("file", FILE, "name", "key") if by_file else ("file", FILE)

    def renamed(value: Any, key: str, *, in_data: bool) -> Any:
        if isinstance(value, dict):
            return {own: renamed(inner, own, in_data=key in _OF_COLUMNS) for own, inner in value.items()}
        if isinstance(value, list):
            return [renamed(inner, key, in_data=in_data) for inner in value] if key == FILE or not in_data else value
        is_a_name = isinstance(value, str) and (key == FILE or (key in keys and not in_data))
        return name_to_store(value) if is_a_name else value

    stored = from_json(text)
    rewritten = renamed(stored, "", in_data=False)
    return text if rewritten == stored else to_json(rewritten).decode()


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
