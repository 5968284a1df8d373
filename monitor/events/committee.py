"""The committee's choices.

A recommendation is no event of its own, since the blind can count those. It is a hidden fact of its analysis.
"""

from monitor.analysis import committee
from monitor.events.base import Analysable, Reasoned


class Choice(Analysable, Reasoned):
    """The committee may choose at any time, so that a choice does not tell the blind that the rule was reached."""

    known_to_the_blind = True

    report: int
    """The number of the report on which it chose, which is that of the last event analysed in it."""

    @property
    def needs_analysis(self) -> bool:
        return True


class CommitteeStop(Choice):
    """The committee chose to stop."""

    kind = committee.STOP


class CommitteeContinue(Choice):
    """The committee chose to continue."""

    kind = committee.CONTINUE
