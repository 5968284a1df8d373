"""Whether two experiments hold the same participants.

Ids alone cannot tell, since every site numbers its people from 1, and neither can values alone, since many people
answer "yes". So participants count as shared only where the agreement is far beyond what chance would give.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.analysis import rounding
from monitor.intake.observe.observer import observer_of
from monitor.intake.observe.standings import ANALYSED
from monitor.intake.records import Record
from monitor.notation.values import fold, value_of
from monitor.protocol import Hypothesis, Protocol

FALSE_ALARM = 1e-4
"""The chance that one sign of shared participants appears among experiments that share none."""

_WORLDWIDE_ID = re.compile(
    r"""
    (?=.*[a-f])[0-9a-f]{24}                       # Prolific's
    | [0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}   # a UUID
    | R_\w{15}                                    # Qualtrics's
    | A(?=.*[A-Z])[A-Z0-9]{11,13}                 # Mechanical Turk's
    | \S+@\S+\.\w+                                # an e-mail address
    """,
    re.VERBOSE,
)
_FEWEST_CHARACTERS = 8  # different ones in such an id, so that a padded counter is not taken for one
_FEWEST_DIFFERENT_TRIALS = 12  # nobody else gives that many different values, in the same order
_FEW_STRATA = 12  # with more, too few people are alike for an outcome's frequency among them to be known
_FAR_MORE = 1.5  # twins and rounded values include a few by chance, so they count only if this many times the rest
_IN_BLOCKS = 0.75  # the share of repeats that shows blocks; in yes-or-no data that nobody sorted it is a half
_SPARE_LENGTH = 1.2  # a stretch may be less surprising than the average one, so it is taken this much longer

Answer = tuple[Hashable, ...]
"""What a hypothesis takes from a participant: their group, their outcome, then any other values."""
_OUTCOME = 1
Answers = dict[str, Answer]
"""By id, in order of arrival."""


@dataclass(frozen=True)
class Participants:
    """Those whom one of an experiment's hypotheses analyses."""

    chosen: Answers
    others: list[Answers]
    """The same people under the experiment's other hypotheses, one of which the other experiment may be using."""
    marks: dict[Hashable, str]
    """What only one person could have, such as a Prolific id or a run of reaction times, with that person's id."""


def participants_of(protocol: Protocol, hypothesis: Hypothesis, parts: Iterable[dict[str, Record]]) -> Participants:
    """`parts` has the records, some at a time."""
    position = [each.name for each in protocol.hypotheses].index(hypothesis.name)
    answers: list[Answers] = [{} for _ in protocol.hypotheses]
    trial_columns = _trial_outcomes(protocol)
    bearers: dict[Hashable, list[str]] = defaultdict(list)
    for records in parts:
        for id_, observation in zip(records, observer_of(protocol).each(records.values()), strict=True):
            if observation.standings[position].status != ANALYSED:
                continue
            for mark in _marks(id_, records[id_], trial_columns):
                bearers[mark].append(id_)
            for own, standing in zip(answers, observation.standings, strict=True):
                if standing.entry is not None:
                    own[id_] = (standing.group, *standing.entry)
    chosen = answers.pop(position)
    # What two people in one experiment have in common comes from its design.
    marks = {mark: ids[0] for mark, ids in bearers.items() if len(ids) == 1}
    return Participants(chosen, answers, marks)


def _trial_outcomes(protocol: Protocol) -> set[str]:
    """Return the columns whose values make up an outcome, without those that only pick out or count its trials."""
    valued = [measure for measure in protocol.data.summaries.values() if measure.statistic != "count"]
    outcomes = [fold(hypothesis.needs[0]) for hypothesis in protocol.hypotheses]
    summed_up = {fold(source) for measure in valued for source in measure.sources}
    return protocol.columns.behind(outcomes) & summed_up.union(protocol.columns.row_outcomes)


def _marks(id_: str, record: Record, trial_columns: set[str]) -> Iterator[Hashable]:
    """Yield what only this person could have: an id that is unique in the world, and long runs of trials."""
    is_no_counter = len(set(id_)) >= _FEWEST_CHARACTERS or "@" in id_
    if is_no_counter and _WORLDWIDE_ID.fullmatch(id_):
        yield id_
    for column in trial_columns:
        cells = [cell for session in record.get("trials", ()) for cell in session["columns"].get(column, ())]
        if len(set(cells)) >= _FEWEST_DIFFERENT_TRIALS:
            yield tuple(map(value_of, cells))


def count_shared(first: Participants, second: Participants, false_alarm: float = FALSE_ALARM) -> int:
    """Count the participants who are plainly in both."""
    shared = {id_ for mark, id_ in first.marks.items() if mark in second.marks}
    shared |= _same_trials_once_rounded(first, second)
    pairs = [(first.chosen, second.chosen)]
    pairs += [(first.chosen, answers) for answers in second.others]
    pairs += [(answers, second.chosen) for answers in first.others]
    # Each pair is one more chance of a false alarm.
    needed = math.log(len(pairs) / false_alarm)
    for one, other in pairs:
        shared |= _same_answers_at_any_precision(one, other, needed)
    return len(shared)


def _same_trials_once_rounded(first: Participants, second: Participants) -> set[str]:
    """Find the ids in `first` whose run of trials is a rounded copy of one in `second`, or the other way round."""
    ours = _runs_of_numbers(first)
    theirs = _runs_of_numbers(second)
    runs = [*rounding.rounded_copies(ours, theirs).keys(), *rounding.rounded_copies(theirs, ours).values()]
    return {first.marks[run] for run in runs}


def _runs_of_numbers(participants: Participants) -> list[rounding.Row]:
    runs = [mark for mark in participants.marks if isinstance(mark, tuple)]
    return [run for run in runs if sum(isinstance(value, float) for value in set(run)) >= _FEWEST_DIFFERENT_TRIALS]


def _same_answers_at_any_precision(one: Answers, other: Answers, needed: float) -> set[str]:
    """Compare the answers as they are, and then as coarsely as either experiment wrote some of them."""
    shared = _same_answers(one, other, needed)
    precisions = _coarser_precisions(one, other)
    for precision in precisions:
        # Each precision, and each way to round a half, is one more chance of a false alarm.
        needed_here = needed + math.log(2 * len(precisions))
        found = set()
        for halves_up in (True, False):
            ours = _rounded(one, precision, halves_up=halves_up)
            theirs = _rounded(other, precision, halves_up=halves_up)
            found |= _same_answers(ours, theirs, needed_here)
        if len(found) > _FAR_MORE * len(shared):
            shared |= found
    return shared


def _coarser_precisions(one: Answers, other: Answers) -> list[rounding.Precision]:
    """List the precisions at which some answers were written while others have more decimals, the finest first."""
    lengths = {len(answer) for answer in (*one.values(), *other.values())}
    if not one or not other or len(lengths) > 1:
        return []
    ours = rounding.precisions_of(one.values(), column=_OUTCOME)
    theirs = rounding.precisions_of(other.values(), column=_OUTCOME)
    coarser = {tuple(map(min, our, their)) for our in ours for their in theirs}
    finest = tuple(map(max, *ours, *theirs))
    return sorted(coarser - {finest}, reverse=True)


def _rounded(answers: Answers, precision: rounding.Precision, *, halves_up: bool) -> Answers:
    return {id_: rounding.rounded(answer, precision, halves_up=halves_up) for id_, answer in answers.items()}


def _same_answers(one: Answers, other: Answers, needed: float) -> set[str]:
    """Find the ids in `one` whose answers the other has too, where that is a surprise of at least `needed`."""
    if set(one.values()).isdisjoint(other.values()):
        return set()
    chance = _Chance(one, other)
    shared = set()
    # Two files that were both sorted by outcome agree in their order, whoever is in them.
    if not (_is_sorted(one) and _is_sorted(other)):
        shared = _same_id_and_answer(one, other, chance, needed) | _same_run(one, other, chance, needed)
    twins = _same_rare_answers(one, other, chance, needed)
    if len(twins) > _FAR_MORE * len(shared):
        shared |= twins
    return shared


def _is_sorted(answers: Answers) -> bool:
    """Say whether the outcomes only rise, or only fall, within each group."""
    by_group: dict[Hashable, list[Any]] = defaultdict(list)
    for group, outcome, *_ in answers.values():
        by_group[group].append(outcome)
    return all(sorted(outcomes) in (outcomes, outcomes[::-1]) for outcomes in by_group.values())


class _Chance:
    """How surprising it would be for two different people to give the same outcome, as minus the log of its chance."""

    def __init__(self, one: Answers, other: Answers) -> None:
        answers = [*one.values(), *other.values()]
        # A group or a dose may follow from the id at both sites, so outcomes are compared among people alike in it.
        self._by_all_else = len({answer[2:] for answer in answers}) <= _FEW_STRATA
        self._outcomes: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
        for answer in answers:
            self._outcomes[self._stratum(answer)][answer[1]] += 1
        self._sizes = {stratum: outcomes.total() for stratum, outcomes in self._outcomes.items()}
        self.of_a_rare_match = _resolution([answer[1] for answer in answers])

    def surprises(self, answers: Answers) -> dict[str, float]:
        """Return each id's surprise. Where outcomes were entered in blocks, a repeat of the last one is no surprise."""
        repeats = {}
        last: dict[Hashable, Hashable] = {}
        for id_, answer in answers.items():
            repeats[id_] = last.get(self._stratum(answer)) == answer[1]
            last[self._stratum(answer)] = answer[1]
        stickiness = sum(repeats.values()) / max(len(answers) - len(last), 1)

        surprises = {}
        for id_, answer in answers.items():
            chance = self._of_a_match(answer)
            if repeats[id_] and stickiness > _IN_BLOCKS:
                chance = max(chance, stickiness)
            surprises[id_] = -math.log(chance)
        return surprises

    def _of_a_match(self, answer: Answer) -> float:
        stratum = self._stratum(answer)
        count = self._outcomes[stratum][answer[1]]
        # An outcome that nobody has but the pair in question has no frequency to go by.
        return count / self._sizes[stratum] if count > 2 else self.of_a_rare_match

    def _stratum(self, answer: Answer) -> Hashable:
        return (answer[0], answer[2:]) if self._by_all_else else answer[0]


def _resolution(outcomes: list[Hashable]) -> float:
    """Return 1 over the number of values that an outcome could well take: 1/2 for yes or no, 1/5 for five points."""
    distinct = np.unique(np.array(outcomes, float))
    if len(distinct) < 2:
        return 1.0
    lower, upper = np.quantile(distinct, [0.25, 0.75])
    # Means of the same items may differ in their last digit, which is no step of the scale.
    steps = np.diff(distinct)
    step = steps[steps > 1e-9 * steps.max()].min()
    return float(step / (2 * (upper - lower) + step))


def _same_id_and_answer(one: Answers, other: Answers, chance: _Chance, needed: float) -> set[str]:
    """Find the ids that both have, with the same answer, if chance could not make so many of them agree."""
    common = one.keys() & other.keys()
    agreeing = {id_ for id_ in common if one[id_] == other[id_]}
    surprises = chance.surprises(one)
    ways_to_choose_them = _log_choose(len(common), len(agreeing))
    surprise = sum(surprises[id_] for id_ in agreeing) - ways_to_choose_them
    return agreeing if surprise > needed else set()


def _same_run(one: Answers, other: Answers, chance: _Chance, needed: float) -> set[str]:
    """Find the ids in a stretch of answers that the other has too, in the same order, whatever the ids are there."""
    ids = list(one)
    surprises = np.array(list(chance.surprises(one).values()))
    if not surprises.any():
        return set()

    # First try the whole of the smaller one, which can lie in few ways; then stretches just long enough to tell.
    whole = min(len(one), len(other))
    ways_for_the_whole = abs(len(one) - len(other)) + 1
    ways_for_a_part = len(one) * len(other)
    part = math.ceil(_SPARE_LENGTH * (needed + math.log(ways_for_a_part)) / surprises.mean())

    totals = np.concatenate([[0], surprises.cumsum()])
    shared = set()
    for length, ways in ((whole, ways_for_the_whole), (part, ways_for_a_part)):
        theirs = _single_stretches(other, length)
        for stretch, start in _single_stretches(one, length).items():
            surprise = totals[start + length] - totals[start]
            if stretch in theirs and surprise > needed + math.log(ways):
                shared.update(ids[start : start + length])
    return shared


def _single_stretches(answers: Answers, length: int) -> dict[int, int]:
    """Return where each stretch of this length starts, by its hash. One that recurs is a pattern, and is left out."""
    # A rolling hash (Karp and Rabin's), so that the work does not grow with the length.
    base = 1_000_003
    modulus = 2**61 - 1
    prefixes = [0]
    for answer in answers.values():
        prefixes.append((prefixes[-1] * base + hash(repr(answer))) % modulus)
    shift = pow(base, length, modulus)
    hashes = [(end - start * shift) % modulus for start, end in zip(prefixes, prefixes[length:], strict=False)]
    counts = Counter(hashes)
    return {stretch: start for start, stretch in enumerate(hashes) if counts[stretch] == 1}


def _same_rare_answers(one: Answers, other: Answers, chance: _Chance, needed: float) -> set[str]:
    """Find the ids whose answer occurs once in each, if such twins are far commoner across the two than within."""
    from scipy.special import bdtrc, pdtrc

    # The group is left out, since a design may put people with equal values in different groups.
    ours = Counter(answer[1:] for answer in one.values())
    theirs = Counter(answer[1:] for answer in other.values())
    twins = [answer for answer, count in (ours + theirs).items() if count == 2]
    across = {answer for answer in twins if ours[answer] == 1}
    if not across:
        return set()
    # If all are different people, any two of them are as likely to be twins as any other two.
    share_across = len(one) * len(other) / math.comb(len(one) + len(other), 2)
    tail = bdtrc(len(across) - 1, len(twins), share_across)
    if len(across) == len(twins):
        # With no twins within, the fineness of the values can tell sooner. The 4 allows for their peak.
        tail = min(tail, pdtrc(len(across) - 1, 4 * len(one) * len(other) * chance.of_a_rare_match))
    if tail > math.exp(-needed):
        return set()
    return {id_ for id_, answer in one.items() if answer[1:] in across}


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
