"""A protocol's fingerprint: the SHA-256 of its keys and values, without those that only repeat a default."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from monitor.notation.conditions import Conditions
from monitor.protocol.data import Data
from monitor.protocol.hypotheses import Binary, Contrast, Hypothesis, Scaled
from monitor.stopping.section import Stopping

Written = dict[str, Any]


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
            _hypothesis(own, hypothesis, stopping)
            for own, hypothesis in zip(written["hypotheses"], hypotheses, strict=True)
        ],
        "stopping": _stopping(written.get("stopping", {}), stopping, hypotheses),
    }
    return {key: value for key, value in (written | sections).items() if value not in ({}, [])}


def _data(written: Written, data: Data) -> Written:
    plain = _with_plain_conditions(written, "where", "include")
    for name, measure in data.measures.items():
        own = _with_plain_conditions(written["measures"][name], "where")
        default_items = len(measure.sources) if measure.is_scale else 1
        if measure.min_items == default_items:
            del own["min_items"]
        plain["measures"] = plain["measures"] | {name: own}
    return plain


def _hypothesis(written: Written, hypothesis: Hypothesis, stopping: Stopping) -> Written:
    """A key is left out if the test is the same without it."""
    plain = _with_plain_conditions(written, "where")
    # The scale can only go once the prior has gone.
    for key in (
        "estimation_prior",
        "null",
        "prior",
        "scale",
        "direction",
        "variances",
        "against",
        "failure",
        "success",
    ):
        without = _without(plain, key)
        if key in plain and _is_same_test(without, hypothesis, stopping):
            plain = without
    if isinstance(hypothesis, Contrast):
        plain["weights"] = _nested(plain["weights"], len(hypothesis.group))
    return plain


def _is_same_test(written: Written, hypothesis: Hypothesis, stopping: Stopping) -> bool:
    try:
        other = hypothesis.model_validate(written)
    except ValueError:
        return False
    return _essentials(other.stopping_on_width() if stopping.needs_vague_prior else other) == _essentials(hypothesis)


def _essentials(hypothesis: Hypothesis) -> tuple[object, ...]:
    return (
        hypothesis.comparison,
        hypothesis.group_variances if isinstance(hypothesis, Scaled) else None,
        getattr(hypothesis, "against", None) or 0,
        hypothesis.outcomes if isinstance(hypothesis, Binary) else None,
    )


def _nested(weights: Written, factors: int) -> Written:
    """The cell "drug, old" is also written as `drug = { old = ... }`."""
    if factors <= 1:
        return {level.strip(): weight for level, weight in weights.items()}
    by_level: Written = {}
    for key, weight in weights.items():
        level, comma, rest = key.partition(",")
        by_level.setdefault(level.strip(), {}).update({rest.strip(): weight} if comma else weight)
    return {level: _nested(inner, factors - 1) for level, inner in by_level.items()}


def _stopping(written: Written, stopping: Stopping, hypotheses: Sequence[Hypothesis]) -> Written:
    at_default = stopping.keys_at_default({hypothesis.group_count for hypothesis in hypotheses})
    return {key: value for key, value in written.items() if key not in at_default}


def _with_plain_conditions(section: Written, *keys: str) -> Written:
    return section | {key: _plain_conditions(section[key]) for key in keys if key in section}


def _plain_conditions(conditions: Conditions) -> Conditions:
    return {column: _plain_condition(condition) for column, condition in conditions.items()}


def _plain_condition(condition: Any) -> Any:
    """`{ is = [1] }`, `[1]` and `1` are one condition."""
    if isinstance(condition, dict):
        parts = {key: _plain_condition(part) for key, part in condition.items()}
        return parts["is"] if parts.keys() == {"is"} else parts
    is_single = isinstance(condition, list) and len(condition) == 1
    return condition[0] if is_single else condition


def _without(written: Written, key: str) -> Written:
    return {name: value for name, value in written.items() if name != key}
