"""Why an id has no value of a column or a measure."""

from monitor.intake.observe.measures import Measures, Use
from monitor.intake.problems import quoted
from monitor.notation import phrases
from monitor.notation.values import fold

_RESTARTS = ", since lag, lead and row() start afresh in each session"


class Gaps:
    """Those of the id at position `i`."""

    def __init__(self, measures: Measures, i: int) -> None:
        self._measures = measures
        self._i = i
        self._trials = measures.trials
        self._columns = measures.trials.readers.columns
        self._is_own = measures.trials.owners == i

    def in_trials(self, spelling: str) -> str:
        """Say which measure behind this one found no trial to take, if a blank column is not the cause."""
        behind = self._measures_behind(fold(spelling))
        reasons = (self._why_empty(use) for use in self._measures.uses if use.measure in behind)
        return next(filter(None, reasons), "")

    def in_columns(self, spelling: str) -> str:
        """Name the stored columns for want of which the id has no value."""
        names = [self._columns.spelling[name] for name in self._blank_columns(fold(spelling))]
        return f"lacks {phrases.first_of(list(map(quoted, names)), 3)}" if names else "lacks a value"

    def _measures_behind(self, name: str) -> list[str]:
        reached = [name] if name in self._columns.measures else []
        for one in reached:
            parts = dict.fromkeys(self._columns.parts_of(one))
            reached += [part for part in parts if part in self._columns.measures and part not in reached]
        return reached

    def _why_empty(self, use: Use) -> str:
        columns = self._columns
        measure = columns.summaries[use.measure]
        sources = list(map(fold, measure.sources))
        of_its_task = self._is_own & self._trials.from_files_with(columns.sources_of(sources))
        is_zero = measure.if_none == 0 and (use.condition not in columns.cells or use.offered[self._is_own].any())
        if is_zero or not of_its_task.any() or use.filled[self._is_own].any():
            return ""
        name = quoted(columns.spelling[use.measure])
        taken = name if use.condition is None else f"{name} where {use.condition}"
        if not use.offered[self._is_own].any():
            return f"has no trial for {taken}"
        if not use.chosen[self._is_own].any():
            return f"has no trial for {taken} that meets the measure's `where`"
        if sources[0] not in columns.computed:
            return ""
        restarts = _RESTARTS if columns.data.sessions and columns.steps(sources[0]) else ""
        return f"has no value of {quoted(columns.spelling[sources[0]])} in any trial for {taken}{restarts}"

    def _blank_columns(self, name: str) -> list[str]:
        if name not in self._columns.shown:
            is_by_row = any(name in names for names in self._columns.by_row)
            return list(filter(self._has_a_blank, self._columns.sources_of([name]))) if is_by_row else []
        found: list[str] = []
        reached = [name]
        for blank in reached:
            parts = [part for part in self._columns.parts_of(blank) if part != blank]
            parts = [part for part in dict.fromkeys(parts) if self._measures.column(part).is_blank[self._i]]
            reached += [part for part in parts if part not in reached]
            if not parts:
                found += filter(self._has_a_blank, self._sources_of(blank))
        return list(dict.fromkeys(found))

    def _sources_of(self, name: str) -> list[str]:
        if name in self._columns.summaries:
            return self._columns.sources_of(map(fold, self._columns.summaries[name].sources))
        sources = sorted(self._columns.behind([name]))
        return [one for one in sources if one in self._columns.plain and self._has_a_blank(one)] or sources

    def _has_a_blank(self, name: str) -> bool:
        if name in self._columns.plain:
            return bool(self._measures.of_id(name).is_blank[self._i])
        return not self._is_own.any() or bool(self._trials.column(name).is_blank[self._is_own].any())
