"""Which column tells participants apart.

The rows say which columns could. One with a row for each value may be the participant or the row's number, and one in
blocks may be the participant or the site, so names choose among them. Where nothing chooses, the id is left open.
"""

from monitor.intake.column_names import Kind
from monitor.intake.drafting.sample import Sample
from monitor.intake.row_patterns import NEARLY_ALL, Column, has_trials, is_named_for_people

_FEWEST_VALUES = 5  # with fewer, any column may show a pattern by chance


def find_id(sample: Sample) -> Column | None:
    named = [column for column in sample.columns if _fits_its_name(column, sample)]
    if named:
        best = max(named, key=_rank)
        return None if _starts_again_in_each_cluster(best, sample) else best

    unnamed = [column for column in sample.columns if column.kind is Kind.UNKNOWN and column.could_be_ids]
    blocks = [column for column in unnamed if column.is_in_blocks]
    with_trials = [column for column in blocks if _holds_one_persons_rows(column, sample)]
    # A file that is one participant's has many constant columns, any of which would pass for their id.
    is_split_by_file = any(len(column.counts) > len(sample.file.counts) for column in with_trials)
    if not is_split_by_file and _each_file_is_a_person(sample):
        return sample.file
    if with_trials:
        # An arm or a list holds whole participants, and so has fewer values than the id.
        return max(with_trials, key=lambda column: len(column.counts))
    if _may_be_trials(blocks, sample):
        return None
    return next(filter(_labels_each_row, unnamed), None)


def _fits_its_name(column: Column, sample: Sample) -> bool:
    if not is_named_for_people(column, sample.columns):
        return False
    if column.is_constant:
        # The same number in everybody's file is the default of the program that wrote them.
        return len(sample.file.counts) == 1
    if column.kind is Kind.PERHAPS_PERSON and not column.repeats:
        # It may only number the rows, if another column holds people and their trials.
        others = [other for other in sample.columns if other.kind is Kind.UNKNOWN and other.is_in_blocks]
        return not any(has_trials(other, sample.columns) for other in [*others, sample.file])
    return True


def _rank(column: Column) -> tuple[bool, ...]:
    """Order the columns that are named for people. If one says that people have several rows, it is believed."""
    is_complete = len(column.filled) >= NEARLY_ALL * len(column.cells)
    return (
        is_complete,
        not column.is_constant,
        column.kind is Kind.PERSON,
        column.repeats,
        column.is_in_blocks,
        column.is_unique,
    )


def _starts_again_in_each_cluster(column: Column, sample: Sample) -> bool:
    """Say whether each site or dyad seems to number its own people, so that the column alone would merge them."""
    clusters = [other for other in sample.columns if other.kind is Kind.CLUSTER and other.is_in_blocks]
    return any(len(column.combinations_with(cluster)) * NEARLY_ALL > len(column.counts) for cluster in clusters)


def _holds_one_persons_rows(column: Column, sample: Sample) -> bool:
    if has_trials(column, sample.columns):
        return True
    # With no name to go by, a few blocks could as well be waves, in each of which the same people come round.
    if len(column.counts) < _FEWEST_VALUES or not column.is_balanced:
        return False
    return any(column.is_stepped_through_by(other) for other in sample.columns if _could_be_steps(other))


def _could_be_steps(column: Column) -> bool:
    """Say whether a column could list what each person goes through: numbers from 0 or 1, or a few conditions."""
    if column.kind not in (Kind.UNKNOWN, Kind.CONDITION):
        return False
    return column.is_like_a_category or (column.counts_up and column.filled[0] in ("0", "1"))


def _each_file_is_a_person(sample: Sample) -> bool:
    if not sample.file.is_constant:
        return has_trials(sample.file, sample.columns)
    # With one file there is nothing to compare it with, so its trials must run from its first row to its last.
    trials = [column for column in sample.columns if column.kind is Kind.TRIAL]
    return any(column.counts_up and column.is_unique for column in trials)


def _may_be_trials(blocks: list[Column], sample: Sample) -> bool:
    """Say whether people may have several rows, so that a column with no repeats would only number the rows."""
    has_trial_column = any(column.kind is Kind.TRIAL for column in sample.columns)
    return has_trial_column or any(not column.is_like_a_category for column in blocks)


def _labels_each_row(column: Column) -> bool:
    """Say whether every row has a label of its own. Whole numbers must count up, or they could be measurements."""
    if not column.is_unique or len(column.cells) < _FEWEST_VALUES:
        return False
    return column.counts_up or all(any(map(str.isalpha, value)) and " " not in value for value in column.counts)
