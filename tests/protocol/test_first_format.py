"""A protocol that 0.1.0 stored keeps that version's defaults, and one that is stored today does not get them."""

import json

from monitor import events
from monitor.protocol.first_format import FORMAT, unstated_defaults
from monitor.store.protocols import protocol_of, stored_protocol
from monitor.wording.upgrades import upgraded

WRITTEN = {
    "data": {
        "id": ["@file"],
        "measures": {
            "key.errors": {"count": "rt", "where": {"correct": 0}},
            "2": {"sum": "points"},
            "scale": {"sum": ["q1", "q2"]},
            "speed": {"mean": "rt"},
        },
    },
    "hypotheses": [{"test": "one-sample", "outcome": "speed"}],
}


def defaults_of(protocol):
    return protocol.data.copies, [measure.if_none for measure in protocol.data.summaries.values()]


def test_a_protocol_of_the_first_format_has_its_old_defaults_stated():
    old = events.Protocol(version=1, fingerprint="as recorded", protocol=WRITTEN)
    assert old.protocol_as_stored == WRITTEN
    assert defaults_of(protocol_of(old)) == ("skip", [0, "missing", None, None])
    assert protocol_of(old).fingerprint == "as recorded"


def test_a_protocol_of_today_leaves_them_unset():
    new = events.Protocol(version=1, fingerprint="f", protocol=WRITTEN, format=FORMAT)
    assert defaults_of(protocol_of(new)) == (None, [None] * 4)
    assert defaults_of(stored_protocol(json.dumps(new.protocol_as_stored))) == (None, [None] * 4)


def test_the_owner_is_told_each_old_default():
    told = upgraded(events.Upgrade(format="0002", redraws=True, stated=unstated_defaults(WRITTEN), looks={}))
    assert "count towards key.errors, it is 0" in told
    assert "count towards 2, it is missing" in told
    assert "under a different name, is passed over" in told
