"""The measures that a protocol implies: a hypothesis may take one of its measures in each cell of some factors."""

from collections.abc import Sequence
from typing import Any

from monitor.designs.shared.hypothesis import Hypothesis
from monitor.errors import suggest
from monitor.notation.values import fold
from monitor.protocol.data import Data
from monitor.protocol.definitions import measures_over_trials
from monitor.stats.arrays import require


def with_cell_measures(data: Data, hypotheses: Sequence[Hypothesis]) -> Data:
    """Give `[data]` as if the formula for each cell, such as `speed[load == 1]`, were written out as a measure."""
    if not any(hypothesis.cell_measures for hypothesis in hypotheses):
        return data
    over_trials = measures_over_trials(data)
    formulas = {}
    for number, hypothesis in enumerate(hypotheses, 1):
        for subset in hypothesis.cell_measures:
            name = subset.measure.spelling
            hint = suggest(name, [own for own in data.measures if fold(own) in over_trials])
            complaint = (
                f"{name!r} is no measure over trials, so it cannot be taken in each cell.{hint} If each cell has rows"
                f' of its own, write {name} = {{ mean = "{name}" }} under [data.measures]. If each cell has a column of'
                ' its own, give their pattern, such as "rt_{load}".'
            )
            require(f"hypotheses.{number}.outcome", subset.measure.name in over_trials, complaint)
            is_free = fold(str(subset)) not in map(fold, data.measures)
            require("data.measures", is_free, f"{str(subset)!r} is the name of a hypothesis's cell. Choose another.")
            formulas[str(subset)] = str(subset)
    keys: dict[str, Any] = {key: getattr(data, key) for key in data.model_fields_set}
    keys["measures"] = data.measures | formulas
    return Data.model_construct(**keys)  # a copy would bring along what was cached of the old measures
