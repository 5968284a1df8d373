"""The Method's account of how many trials and people each rule removed."""

from collections import Counter
from collections.abc import Iterator, Sequence

from monitor.analysis.outliers import OUTLIER
from monitor.intake.observe.removals import Removals, Sieve
from monitor.intake.observe.standings import BY_HAND
from monitor.notation.conditions import Clause
from monitor.notation.phrases import count, listed, were
from monitor.protocol import Protocol
from monitor.results import Flow, Results
from monitor.wording import formulas


def how_many_removed(protocol: Protocol, status: Results, found: Removals) -> list[str]:
    """Give the Method a paragraph, if the protocol has a rule that removes anything. Outliers have their own."""
    if status.awaiting_files:
        return ["How many trials and participants each rule removed is not known until the files are sent again."]
    sentences = [*_runs(protocol, found), *_trials(protocol, found), *_participants(protocol, status, found)]
    return [" ".join(sentences)] if sentences else []


def _runs(protocol: Protocol, found: Removals) -> Iterator[str]:
    if protocol.data.repeats:
        removed = count(found.other_runs, "run")
        yield f"Using only each participant's {protocol.data.repeats.keep} run removed {removed}."


def _trials(protocol: Protocol, found: Removals) -> Iterator[str]:
    columns = protocol.columns
    has_where = bool(columns.where and found.where.offered)
    if has_where and not found.where_is_known:
        yield "The rows that were left out on arrival were not counted by the version that stored them."
    elif has_where:
        yield f"Of {count(found.where.offered, 'trial')} received, {_removed(found.where, columns.where)}."
        if found.has_files_without_trials:
            yield "That does not count a participant's files in which no row met the conditions."

    ruled = [name for name in found.measures if columns.where_of[name] or columns.summaries[name].trim]
    for name in ruled:
        sieve = found.measures[name]
        measure = columns.summaries[name]
        removed = _removed(sieve, columns.where_of[name], trims=bool(measure.trim) and not measure.is_scale)
        if removed:
            yield f"Of {count(sieve.offered, 'trial')} considered for {columns.spelling[name]}, {removed}."
    if ruled or (has_where and found.where_is_known):
        scope = "For each measure, a" if len(ruled) > 1 else "Each"
        yield f"{scope} trial is counted under one rule, and the trials of excluded participants are among them."


def _removed(sieve: Sieve, clauses: Sequence[Clause], *, trims: bool = False) -> str:
    parts = [f"{sieve.failed[clause.title]:,} failed {_condition(clause)}" for clause in clauses]
    if sieve.without_value:
        parts.append(f"{sieve.without_value:,} had no value")
    if trims:
        parts.append(f"{were(sieve.trimmed)} trimmed")
    return _joined(parts)


def _participants(protocol: Protocol, status: Results, found: Removals) -> Iterator[str]:
    columns = protocol.columns
    for result, subgroup in zip(status.hypotheses, columns.subgroups, strict=True):
        by_rule = _by_rule(result.flow)
        parts = []
        for kind, clauses, verb in (
            ("where", columns.where, "had no row left after"),
            ("include", columns.include, "failed"),
            ("where", subgroup, "fell outside the subgroup by"),
        ):
            for clause in clauses:
                n = by_rule.pop(f"{kind}: {clause.title}", 0)
                if n or clauses is not columns.where or not columns.measured:  # most conditions on trials lose nobody
                    parts.append(f"{n:,} {verb} {_condition(clause)}")
        if by_hand := by_rule.pop(BY_HAND, 0):
            parts.append(f"{were(by_hand)} excluded by hand")
        if unnamed := sum(by_rule.values()):
            parts.append(f"{unnamed:,} had no row that met the conditions")
        if protocol.data.min_rows:
            parts.append(f"{found.too_short:,} had fewer than {count(protocol.data.min_rows, 'row')}")
        if parts:
            opening = f"For {result.name}, of" if len(status.hypotheses) > 1 else "Of"
            yield f"{opening} {count(result.flow.received, 'participant')} received, {_joined(parts)}."


def _by_rule(flow: Flow) -> Counter[str]:
    """Add up the groups."""
    found: Counter[str] = Counter()
    for exclusion in flow.exclusions:
        if exclusion.rule != OUTLIER:
            found[exclusion.rule] += exclusion.n
    return found


def _condition(clause: Clause) -> str:
    """A table's condition is known by its column, and a formula is put into words."""
    if clause.title == str(clause.formula):
        return f"the condition that {formulas.condition_in_words(clause.formula)}"
    return f"the condition on {clause.title}"


def _joined(parts: list[str]) -> str:
    """The conditions may have commas and "and" of their own."""
    return f"{'; '.join(parts[:-1])}; and {parts[-1]}" if len(parts) > 1 else listed(parts)
