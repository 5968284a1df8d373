"""JATOS writes a file for each component of a run, so there one file need not be one participant."""

import re
from collections.abc import Callable, Collection, Iterator

from monitor.intake.problems import Problem, quoted

_RUN = re.compile(r"(?:^|/)study_result_(\d+)/")
_REMEDY = "Keep one component with `where`, or name a participant column as `id`, with sessions = true."


def counted_twice(sent: Collection[str], stored: Collection[str], counts: Callable[[str], bool]) -> Iterator[Problem]:
    """Of files that are ids, by their paths."""
    runs = {found[1]: list[str]() for path in sent if (found := _RUN.search(path))}
    for path in dict.fromkeys([*stored, *sent]) if runs else ():
        if (found := _RUN.search(path)) and found[1] in runs:
            runs[found[1]].append(path)
    for paths in runs.values():
        if len(paths) > 1 and len(counted := list(filter(counts, paths))) > 1:
            complaint = f"it is of the same JATOS run as {quoted(counted[0])}, and would count as another participant."
            yield Problem(complaint, _REMEDY, counted[-1])
