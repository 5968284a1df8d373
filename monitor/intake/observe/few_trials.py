"""Participants with far fewer trials than the others. Their measures are noisy enough to swamp everyone else's."""

from collections.abc import Mapping

_FAR_FEWER = 1 / 3  # of the usual number, or less


def far_fewer(ids_by_trials: Mapping[int, int]) -> tuple[int, list[int]]:
    """Give the median number of trials, and those numbers that lie far below it."""
    counts = sorted(ids_by_trials)
    left = sum(ids_by_trials.values()) / 2
    for usual in counts:
        left -= ids_by_trials[usual]
        if left < 0:
            return usual, [count for count in counts if count <= _FAR_FEWER * usual]
    return 0, []
