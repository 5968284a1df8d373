"""What a batch needs to know of earlier ones."""

from collections.abc import Collection

from monitor.intake.records import Record


class Stored:
    """As it stands, this is an experiment with no data. A stored experiment's ledger has the same methods."""

    def latest(self, ids: Collection[str]) -> dict[str, Record]:
        """Give the newest record of each of these ids that is stored."""
        return {}

    def current(self) -> dict[str, Record]:
        """Give the record of every id that has data."""
        return {}

    def spelt_like(self, ids: Collection[str]) -> set[str]:
        """Give the stored ids that are any of these, or have the same `likeness`."""
        return set()

    def erased(self, ids: Collection[str]) -> set[str]:
        return set()

    def erased_alike(self, ids: Collection[str]) -> set[str]:
        """Give those that have the `likeness` of an id that was erased."""
        return set()

    def name_to_store(self, file_name: str) -> str:
        """Give the file's own name, unless that mentions someone who was erased."""
        return file_name

    def files_that_are_ids(self) -> list[tuple[str, str]]:
        """List the SHA-256 and the name of each file that is part of an id."""
        return []

    def columns_seen(self) -> list[str]:
        return []
