"""What an experiment remembers of people who were erased: keyed hashes, by which it knows them when they come again."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from monitor import events
from monitor.intake import limits
from monitor.intake.ids import likenesses
from monitor.store import chain, mentions
from monitor.store.lookalikes import as_seen, spelt_out

SomeEvent = TypeVar("SomeEvent", bound=events.Event)

MASK = "[erased]"
_ALIAS = re.compile(r"erased-name-[0-9a-f]{16}")
_ID_LENGTHS = range(1, 41)  # enough for a UUID


@dataclass(frozen=True)
class Tombstones:
    """Most are hashes of ids. The others begin with their kind and a NUL, which no id can hold."""

    key: str = ""
    digests: frozenset[str] = frozenset()

    def adding(self, ids: Iterable[str], words: Iterable[str]) -> "Tombstones":
        """The `ids` will be left out of later batches, and the `words` out of later reasons and names."""
        texts = []
        for id_ in ids:
            texts += [id_, f"seen\0{as_seen(id_)}", f"seen\0{spelt_out(id_)}", f"like\0{likenesses([id_])[0]}"]
        for word in filter(None, map(mentions.trimmed, words)):
            texts += [f"word\0{spelling}" for spelling in mentions.spellings(word)]
            texts.append(f"length\0{len(mentions.bare(word))}")
        return Tombstones(self.key, self.digests | {chain.tombstone(self.key, text) for text in texts})

    def hold(self, text: str) -> bool:
        return bool(self.digests) and chain.tombstone(self.key, text) in self.digests

    def hold_a_lookalike(self, id_: str) -> bool:
        return self.hold(f"seen\0{as_seen(id_)}")

    def hold_a_respelling(self, id_: str) -> bool:
        return self.hold(f"like\0{likenesses([id_])[0]}")

    def are_mentioned(self, text: str) -> bool:
        return bool(self._words_in(as_seen(text)))

    def masked(self, text: str, *, about_them: bool = False) -> str:
        """Give the text with `[erased]` wherever it mentions someone who was erased."""
        if not self.digests:
            return text
        seen = as_seen(text)
        spans = self._words_in(seen, about_them=about_them)
        # An erasure by version 0.1.0 left only the hash of the id as it was spelt.
        spans += mentions.find(seen, _ID_LENGTHS, self.hold, about_them=False)
        if not spans:
            return text
        pieces = []
        position = 0
        for start, end in sorted(spans):
            if start >= position:
                pieces += [seen[position:start], MASK]
            position = max(position, end)
        return "".join(pieces) + seen[position:]

    def masked_event(self, event: SomeEvent) -> SomeEvent:
        """Mask the details that hold people's own words: a reason, a label, or a batch's names and notes."""
        masked = self.masked_details(event)
        return event.model_copy(update=masked) if masked else event

    def masked_details(self, event: events.Event) -> dict[str, str | events.Files]:
        """Return only the details that mention someone erased, each as it is once masked."""
        masked: dict[str, str | events.Files] = {}
        if not self.digests:
            return masked
        if isinstance(event, events.Batch) and event.files:
            files = self._masked_files(event.files)
            if files != event.files:
                masked["files"] = files
        for part, typed in _typed_details(event).items():
            text = self.masked(typed)
            if text != typed:
                masked[part] = text
        return masked

    def _masked_files(self, given: events.Files) -> events.Files:
        files = []
        for file in given.files:
            name = self.masked(file.name)
            files.append(file if name == file.name else events.File(name=name, sha256=None))
        return events.Files(
            files=files,
            ignored_columns=list(map(self.masked, given.ignored_columns)),
            notes=list(map(self.masked, given.notes)),
        )

    def alias(self, file_name: str) -> str:
        """Give the name that stands in for a file's own. It is the same each time, so the file stays one file."""
        if _ALIAS.fullmatch(file_name):
            return file_name
        plain = unicodedata.normalize("NFC", file_name.strip())
        return "erased-name-" + chain.tombstone(self.key, f"file\0{plain}")[:16]

    def _words_in(self, seen: str, *, about_them: bool = False) -> list[mentions.Span]:
        return list(mentions.find(seen, self._word_lengths, self._hold_word, about_them=about_them))

    def _hold_word(self, word: str) -> bool:
        return self.hold(f"word\0{mentions.folded(word)}")

    @cached_property
    def _word_lengths(self) -> list[int]:
        return [length for length in range(1, limits.ID_CHARACTERS + 1) if self.hold(f"length\0{length}")]


def _typed_details(event: events.Event) -> dict[str, str]:
    """Give the details in which someone could write anything. An address is not one: it must work as it is."""
    if isinstance(event, events.Reasoned) and event.reason:
        return {"reason": event.reason}
    if isinstance(event, events.TokenMade) and event.label and not event.invitation:
        return {"label": event.label}
    if isinstance(event, events.ChannelAdded) and event.name and event.name not in (event.target, event.via):
        return {"name": event.name}
    return {}
