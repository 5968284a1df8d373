"""The planner's form on the Protocol tab. It can suppose other things than `[planning]`, with no amendment."""

from collections.abc import Mapping

from monitor.errors import BadArgument
from monitor.protocol import Protocol
from monitor.protocol.planning import DesignKeys
from monitor.results import Json
from monitor.web.form import field_text
from monitor.web.form.protocol_fields import PLANNING, Field

_GOALS = [
    Field("effect", "", "formula"),
    *(Field(key, "", "number") for key in ("power", "misleading", "false_negatives")),
]


def supposed_fields(protocol: Protocol) -> list[Field]:
    """List the keys of `[planning]` that may bear on a plan: the lead test's own, and the common ones."""
    own = protocol.lead.planning_keys.model_fields
    common = [one for one in PLANNING if one.key not in DesignKeys.model_fields and one.key != "smallest_effect"]
    return [one for one in PLANNING if one.key in own] + common


def options(protocol: Protocol, sent: Mapping[str, str]) -> Json:
    """Return the arguments of `plan` that were filled in."""
    found = {}
    for one in _GOALS + supposed_fields(protocol):
        text = sent.get(one.key, "").strip()
        try:
            if text:
                found[one.key] = field_text.read(text, one.kind)
        except field_text.Unclear as unclear:
            raise BadArgument(one.key, str(unclear)) from None
    return found
