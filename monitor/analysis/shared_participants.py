"""Whether two experiments hold the same participants.

Ids alone cannot tell, since every site numbers its people from 1, and neither can values alone, since many people
answer "yes". So participants count as shared only where the agreement is far beyond what chance would give.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from monitor.intake.observations import ANALYSED, observer_of
from monitor.intake.records import Record
from monitor.notation.values import fold, value_of
from monitor.protocol import Hypothesis, Protocol

FALSE_ALARM = 1e-4
"""The chance that one sign of shared participants appears among experiments that share none."""

# Ids that are unique in the world: Prolific's, a UUID, Qualtrics's, Mechanical Turk's, and an e-mail address.
_WORLDWIDE_ID = re.compile(
    r"(?=.*[a-f])[0-9a-f]{24}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|R_\w{15}|A(?=.*[A-Z])[A-Z0-9]{11,13}|\S+@\S+\.\w+"
)
_FEWEST_CHARACTERS = 8  # different ones in such an id, so that a padded counter is not taken for one
_FEWEST_DIFFERENT_TRIALS = 12  # nobody else gives that many different values, in the same order
_FEW_LEVELS = 12

Answer = tuple[Hashable, ...]
"""What a hypothesis takes from a participant: their group, their outcome, then any other values."""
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


def participants_of(protocol: Protocol, hypothesis: Hypothesis, records: dict[str, Record]) -> Participants:
    position = [each.name for each in protocol.hypotheses].index(hypothesis.name)
    answers: list[Answers] = [{} for _ in protocol.hypotheses]
    trial_columns = _trial_outcomes(protocol)
    bearers: dict[Hashable, list[str]] = defaultdict(list)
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
    """The columns whose values make up an outcome, without those that only pick out or count its trials."""
    valued = [measure for measure in protocol.data.measures.values() if measure.statistic != "count"]
    outcomes = [fold(hypothesis.needs[0]) for hypothesis in protocol.hypotheses]
    return protocol.columns.behind(outcomes) & {fold(source) for measure in valued for source in measure.sources}


def _marks(id_: str, record: Record, trial_columns: set[str]) -> Iterator[Hashable]:
    if _WORLDWIDE_ID.fullmatch(id_) and (len(set(id_)) >= _FEWEST_CHARACTERS or "@" in id_):
        yield id_
    for column in trial_columns:
        cells = [cell for session in record.get("trials", ()) for cell in session["columns"].get(column, ())]
        if len(set(cells)) >= _FEWEST_DIFFERENT_TRIALS:
            yield tuple(map(value_of, cells))


def count_shared(first: Participants, second: Participants, false_alarm: float = FALSE_ALARM) -> int:
    """How many participants are plainly in both."""
    shared = {id_ for mark, id_ in first.marks.items() if mark in second.marks}
    pairs = [
        *product([first.chosen], [second.chosen, *second.others]),
        *product(first.others, [second.chosen]),
    ]
    needed = math.log(len(pairs) / false_alarm)
    for one, other in pairs:
        shared |= _same_answers(one, other, needed)
    return len(shared)


def _same_answers(one: Answers, other: Answers, needed: float) -> set[str]:
    """The ids in `one` whose answers the other has too, where that is a surprise of at least `needed`."""
    if set(one.values()).isdisjoint(other.values()):
        return set()
    chance = _Chance(one, other)
    shared = set()
    # Two files that were both sorted by outcome agree in their order, whoever is in them.
    if not (_is_sorted(one) and _is_sorted(other)):
        shared = _same_id_and_answer(one, other, chance, needed) | _same_run(one, other, chance, needed)
    # Twins may include a few by chance, so they are counted only if they are most of what was found.
    twins = _same_rare_answers(one, other, chance, needed)
    return twins | shared if len(twins) > 1.5 * len(shared) else shared


def _is_sorted(answers: Answers) -> bool:
    by_group: dict[Hashable, list[Any]] = defaultdict(list)
    for group, outcome, *_ in answers.values():
        by_group[group].append(outcome)
    return all(sorted(outcomes) in (outcomes, outcomes[::-1]) for outcomes in by_group.values())


class _Chance:
    """How surprising it would be for two different people to give the same outcome, as minus the log of its chance."""

    def __init__(self, one: Answers, other: Answers) -> None:
        answers = [*one.values(), *other.values()]
        # A group or a dose may follow from the id at both sites, so outcomes are compared among people alike in it.
        self._by_all_else = len({answer[2:] for answer in answers}) <= _FEW_LEVELS
        self._outcomes: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
        for answer in answers:
            self._outcomes[self._stratum(answer)][answer[1]] += 1
        self._sizes = {stratum: outcomes.total() for stratum, outcomes in self._outcomes.items()}
        self.of_a_rare_match = _resolution([answer[1] for answer in answers])

    def surprises(self, answers: Answers) -> dict[str, float]:
        """By id. Where outcomes were entered in blocks, a repeat of the last one is no surprise."""
        repeats = {}
        last: dict[Hashable, Hashable] = {}
        for id_, answer in answers.items():
            repeats[id_] = last.get(self._stratum(answer)) == answer[1]
            last[self._stratum(answer)] = answer[1]
        stickiness = sum(repeats.values()) / max(len(answers) - len(last), 1)
        # Half of all neighbours are alike in yes-or-no data that nobody sorted.
        of_a_repeat = stickiness if stickiness > 0.75 else 0
        return {
            id_: -math.log(max(self._of_a_match(answer), of_a_repeat * repeats[id_])) for id_, answer in answers.items()
        }

    def _of_a_match(self, answer: Answer) -> float:
        stratum = self._stratum(answer)
        count = self._outcomes[stratum][answer[1]]
        # An outcome that nobody has but the pair in question has no frequency to go by.
        return count / self._sizes[stratum] if count > 2 else self.of_a_rare_match

    def _stratum(self, answer: Answer) -> Hashable:
        return (answer[0], answer[2:]) if self._by_all_else else answer[0]


def _resolution(outcomes: list[Hashable]) -> float:
    """One over the number of values that an outcome could well take: 1/2 for yes or no, 1/5 for five points."""
    distinct = np.unique(np.array(outcomes, float))
    if len(distinct) < 2:
        return 1.0
    lower, upper = np.quantile(distinct, [0.25, 0.75])
    # Means of the same items may differ in their last digit, which is no step of the scale.
    steps = np.diff(distinct)
    step = steps[steps > 1e-9 * steps.max()].min()
    return float(step / (2 * (upper - lower) + step))


def _same_id_and_answer(one: Answers, other: Answers, chance: _Chance, needed: float) -> set[str]:
    """Ids that both have, with the same answer, if chance could not make so many of them agree."""
    common = one.keys() & other.keys()
    agreeing = {id_ for id_ in common if one[id_] == other[id_]}
    surprises = chance.surprises(one)
    ways_to_choose_them = _log_choose(len(common), len(agreeing))
    return agreeing if sum(surprises[id_] for id_ in agreeing) - ways_to_choose_them > needed else set()


def _same_run(one: Answers, other: Answers, chance: _Chance, needed: float) -> set[str]:
    """Ids in a stretch of answers that the other has too, in the same order, whatever the ids are there."""
    ids = list(one)
    surprises = np.array(list(chance.surprises(one).values()))
    if not surprises.any():
        return set()
    places = (abs(len(one) - len(other)) + 1, len(one) * len(other))
    shortest = min(len(one), len(other))
    # First the whole of the smaller one, which can lie in few places; then stretches just long enough to tell.
    lengths = (shortest, math.ceil(1.2 * (needed + math.log(places[1])) / surprises.mean()))
    totals = np.concatenate([[0], surprises.cumsum()])
    shared = set()
    for length, count in zip(lengths, places, strict=True):
        theirs = _single_stretches(other, length)
        for stretch, start in _single_stretches(one, length).items():
            if stretch in theirs and totals[start + length] - totals[start] > needed + math.log(count):
                shared.update(ids[start : start + length])
    return shared


def _single_stretches(answers: Answers, length: int) -> dict[int, int]:
    """Where each stretch of this length starts, by its hash. One that recurs is a pattern, and is left out."""
    # A rolling hash (Karp and Rabin's), so that the work does not grow with the length.
    base, modulus = 1_000_003, 2**61 - 1
    prefixes = [0]
    for answer in answers.values():
        prefixes.append((prefixes[-1] * base + hash(repr(answer))) % modulus)
    shift = pow(base, length, modulus)
    hashes = [(end - start * shift) % modulus for start, end in zip(prefixes, prefixes[length:], strict=False)]
    counts = Counter(hashes)
    return {stretch: start for start, stretch in enumerate(hashes) if counts[stretch] == 1}


def _same_rare_answers(one: Answers, other: Answers, chance: _Chance, needed: float) -> set[str]:
    """Ids whose answer occurs once in each, in any order, if such twins are far commoner across the two than within."""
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
        # With no twins within, the fineness of the values can tell sooner. The factor allows for their peak.
        tail = min(tail, pdtrc(len(across) - 1, 4 * len(one) * len(other) * chance.of_a_rare_match))
    if tail > math.exp(-needed):
        return set()
    return {id_ for id_, answer in one.items() if answer[1:] in across}


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
