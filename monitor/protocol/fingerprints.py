"""A protocol's fingerprint: the SHA-256 of its keys and values, without those that only repeat a default."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from monitor.designs.shared.hypothesis import Hypothesis, Written
from monitor.notation.conditions import Conditions
from monitor.notation.formulas.parsing import parse
from monitor.protocol.data import Data, Measure
from monitor.stopping.section import Stopping


def digest_of(meaning: Written) -> str:
    text = json.dumps(meaning, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def canonical(written: Written, data: Data, hypotheses: Sequence[Hypothesis], stopping: Stopping) -> Written:
    """`written` already lacks the fixed defaults. This takes out those that depend on other keys."""
    blind = written.get("blind") or []
    sections = {
        "blind": True if blind is True or len(set(blind)) > 1 else sorted(set(blind)),
        "data": _data(written.get("data", {}), data),
        "hypotheses": [
            _with_plain_rule(hypothesis.canonical(_with_plain_conditions(own, "where")), hypothesis)
            for own, hypothesis in zip(written["hypotheses"], hypotheses, strict=True)
        ],
        "stopping": _stopping(written.get("stopping", {}), stopping, hypotheses),
    }
    return {key: value for key, value in (written | sections).items() if value not in ({}, [])}


def _data(written: Written, data: Data) -> Written:
    plain = _with_plain_conditions(written, "where", "include")
    for name, measure in data.measures.items():
        own = _tidy(measure) if isinstance(measure, str) else _measure(written["measures"][name], measure)
        plain["measures"] = plain["measures"] | {name: own}
    if data.computed:
        plain["computed"] = {name: _tidy(text) for name, text in data.computed.items()}
    return plain


def _measure(written: Written, measure: Measure) -> Written:
    own = _with_plain_conditions(written, "where")
    default_items = len(measure.sources) if measure.is_scale else 1
    if measure.min_items == default_items:
        del own["min_items"]
    if measure.trim and measure.trim[0] == measure.trim[1]:
        own["trim_sd"] = measure.trim[0]
    return own


def _tidy(formula: str) -> str:
    return str(parse(formula))


def _stopping(written: Written, stopping: Stopping, hypotheses: Sequence[Hypothesis]) -> Written:
    at_default = stopping.keys_at_default({hypothesis.group_count for hypothesis in hypotheses})
    return {key: value for key, value in written.items() if key not in at_default}


def _with_plain_rule(written: Written, hypothesis: Hypothesis) -> Written:
    """An own rule that says nothing is none. Its thresholds always count, since they set the study's aside."""
    own = hypothesis.stopping
    if own and not (own.has_criteria or own.alone):
        return {key: value for key, value in written.items() if key != "stopping"}
    return written


def _with_plain_conditions(section: Written, *keys: str) -> Written:
    return section | {key: _plain_conditions(section[key]) for key in keys if key in section}


def _plain_conditions(conditions: Conditions) -> Conditions:
    if isinstance(conditions, str):
        return _tidy(conditions)
    return {column: _plain_condition(condition) for column, condition in conditions.items()}


def _plain_condition(condition: Any) -> Any:
    """`{ is = [1] }`, `[1]` and `1` are one condition."""
    if isinstance(condition, dict):
        parts = {key: _plain_condition(part) for key, part in condition.items()}
        return parts["is"] if parts.keys() == {"is"} else parts
    is_single = isinstance(condition, list) and len(condition) == 1
    return condition[0] if is_single else condition
