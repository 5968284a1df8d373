"""The protocols that an experiment has had, as they are stored."""

import json
from functools import lru_cache

from monitor import events
from monitor.protocol import Protocol
from monitor.protocol.first_format import with_defaults_stated
from monitor.store.chain import to_text


def protocol_of(version: events.ProtocolVersion) -> Protocol:
    return stored_protocol(to_text(version.protocol_as_stored), version.fingerprint)


@lru_cache(maxsize=512)
def stored_protocol(text: str, fingerprint: str | None = None) -> Protocol:
    written = json.loads(text)
    if written.pop("format", 1) == 1:
        written = with_defaults_stated(written)
    return Protocol.as_recorded(written, fingerprint)
