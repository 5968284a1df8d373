"""Events for the pure step, made without a database."""

from monitor.analysis.history import History, Version, place_of
from monitor.analysis.step import Input


class _NewIds(History):
    def __init__(self, number, cells_by_id):
        super().__init__()
        listed = enumerate(cells_by_id.items(), place_of(number, 0))
        self._versions = {id_: [Version(place, {"cells": cells})] for place, (id_, cells) in listed}

    def listed(self, protocol, first, last):
        return [(versions[0].place, id_, None) for id_, versions in self._versions.items()]

    def listed_before(self, protocol, ids, event):
        return []

    def versions(self, ids):
        return {id_: self._versions[id_] for id_ in ids}


def batch_of(number, protocol, cells_by_id):
    """A batch that brings only new ids."""
    return Input(number, "batch", protocol, _NewIds(number, cells_by_id))
