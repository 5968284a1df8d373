"""The protocol form's fields, in the words of someone who has not read the manual."""

from dataclasses import dataclass, field, replace

from monitor.notation.fields import Shown
from monitor.protocol.data import STATISTICS
from monitor.protocol.planning import DesignKeys
from monitor.stopping.section import Stopping


@dataclass(frozen=True)
class Field:
    key: str
    label: str
    kind: str = "text"
    """How `field_text` reads it.

    One of text, paragraphs, formula, choice, flag, column, label, value and number; or a list: columns, values,
    numbers, counts and shares.
    """
    help: str = ""
    choices: dict[str, str] = field(default_factory=dict)
    """For a choice, the only ones; otherwise suggestions."""
    tests: tuple[str, ...] = ()
    """The tests that have this field, if not all do."""
    advanced: bool = False
    labels_of: str = ""
    """For values: the key of the field that names their column, or "*" if they may be of any."""
    wordings: list["Field"] = field(default_factory=list)
    """The field as each test has it, if their labels or help differ."""


def field_of(key: str, mark: Shown) -> Field:
    kind = "flag" if mark.kind == "off" else mark.kind
    return Field(mark.name or key, mark.label, kind, mark.help, dict(mark.choices), (), mark.advanced, mark.labels_of)


GENERAL = [
    Field("title", "Title"),
    Field(
        "blind",
        "Who is blind to the evidence",
        "choice",
        "Collectors always are. The blind see only n, and whether to stop.",
        {
            "": "Only collectors",
            "true": "Everyone, until the experiment is closed",
            "owner": "Owners too; an independent analyst sees",
            "analyst": "Analysts too; owners see",
        },
    ),
    Field("description", "Description", "paragraphs", advanced=True),
    Field("credible_level", "Level of credible intervals", "number", "The default is 0.95.", advanced=True),
    Field(
        "time_zone", "Time zone", help="For a deadline. Such as Europe/Amsterdam; the default is UTC.", advanced=True
    ),
    Field("simulated", "The data are simulated", "flag", advanced=True),
]
DATA = [
    Field(
        "id",
        "Column that identifies a participant",
        "columns",
        "Use @file if each file is one participant, or @row if each row is.",
    ),
    Field(
        "missing",
        "Codes for a missing answer",
        "values",
        "Such as -9, -99. Empty cells, NA and the like count already.",
        labels_of="*",
    ),
    Field(
        "min_rows",
        "Rows that make a participant complete",
        "number",
        "For trial files; counted after the filters below.",
    ),
    Field("sessions", "A participant may have several trial files", "flag", advanced=True),
    Field("session_by", "Column that tells those sessions apart", "column", "Such as the day.", advanced=True),
    Field("order_by", "Order each batch by", "column", "The default is the file's own order.", advanced=True),
    Field("later", "Columns that only come in later files", "columns", advanced=True),
    Field("updates", "Columns that are expected to change", "columns", "Such as a running total.", advanced=True),
    Field(
        "repeats_by",
        "Column that tells retakes apart",
        "column",
        "If someone may take the study twice. Use @file if each run is a file.",
        advanced=True,
    ),
    Field(
        "repeats_keep",
        "The run that counts",
        "choice",
        choices={"": "There are no retakes", "first": "The first", "last": "The last"},
        advanced=True,
    ),
    Field(
        "copies",
        "Files with the same content and different names",
        "choice",
        choices={"": "Refuse them", "count": "Count each", "skip": "Count one, and skip the rest"},
        advanced=True,
    ),
    Field("decimal", "Decimal mark", "choice", choices={"": "Find it", ".": "Point", ",": "Comma"}, advanced=True),
    Field(
        "day_first",
        "Dates",
        "choice",
        choices={"": "Find their order", "true": "Day first", "false": "Month first"},
        advanced=True,
    ),
    Field("encoding", "Text encoding", advanced=True),
    Field("label_rows", "Rows to skip under the header", "number", advanced=True),
    Field("columns", "Column names, if the file has none", "columns", advanced=True),
    Field("sheet", "Sheet of a workbook", advanced=True),
]
MEASURE = [
    Field("name", "Name of the measure"),
    Field("statistic", "It is the", "choice", choices={name: name for name in STATISTICS}),
    Field("sources", "Of", "columns", "One column, over trials; or a questionnaire's items, with commas between."),
    Field("log", "Take logs first", "flag", advanced=True),
    Field("trim_sd", "Trim beyond this many SDs", "number", advanced=True),
    Field("trim_above", "Or only this many SDs above the mean", "number", advanced=True),
    Field("trim_below", "Or only this many SDs below the mean", "number", advanced=True),
    Field(
        "if_none",
        "A count or sum of no trials",
        "choice",
        choices={"": "Refuses the batch", "0": "Is 0", "missing": "Is missing"},
        advanced=True,
    ),
    Field("reverse", "Items to reverse", "columns", "Each needs a valid range.", advanced=True),
    Field("min_items", "Fewest items or trials", "number", advanced=True),
    Field("scale", "Treat a single column as one item, not as trials", "flag", advanced=True),
]
_STOPPING_MARKS = dict(Stopping.shown_keys())
STOPPING = [field_of(key, mark) for key in Stopping.model_fields for mark in _STOPPING_MARKS[key]]
PLANNING = [
    Field(
        "smallest_effect",
        "Smallest effect that matters",
        "number",
        "In the units of the effect, such as 0.3 SDs; for one proportion, the rate itself."
        " It is used only to work out error rates.",
    ),
    Field("batch_size", "Observations in a typical batch", "number"),
    Field("sd", "Expected SD, for effects in the outcome's own units", "number"),
    Field("base_rate", "Expected rate in the second group, for two rates or survival", "number"),
    Field(
        "subgroup_share",
        "Share of participants in the subgroup",
        "shares",
        "For a hypothesis that is tested in a subgroup: such as 0.25. For several, by name: women = 0.6, men = 0.4.",
    ),
    Field(
        "r_squared",
        "Share of the variance that the covariates explain",
        "number",
        "If one outcome is tested both with and without them: such as 0.3.",
        advanced=True,
    ),
    Field(
        "per_week", "Participants expected each week", "number", "For a rule that goes by the calendar.", advanced=True
    ),
    Field("start", "Day of the first data", help="For a rule with a deadline. Such as 2027-02-01.", advanced=True),
    Field("predictor_sd", "Expected SD of the predictor, for a slope in own units", "number", advanced=True),
    *(field_of(key, marks[0]) for key, marks in DesignKeys.shown_keys()),
]
OPERATORS = {
    "is": "is",
    "not": "is not",
    "min": "is at least",
    "max": "is at most",
    "between": "is between",
    "json": "meets (JSON)",
}
CONDITION = [
    Field("column", "Column", "column"),
    Field("operator", "Condition", "choice", choices=OPERATORS),
    Field("value", "Value or values", "values", labels_of="column"),
    Field("blank", "Keep blanks", "flag"),
]
CONDITION_FORMULA = [Field("formula", "Formula", "formula", "Such as: age >= 18 and group in ['a', 'b']")]
COMPUTED = [
    Field("name", "Name of the new column"),
    Field("formula", "Formula", "formula", "Such as: key == answer. A name with spaces goes in `backticks`."),
]
MEASURE_FORMULA = [
    Field("name", "Name of the measure"),
    Field("formula", "Formula", "formula", "Such as: post - pre, or speed[congruent == 0] - speed[congruent == 1]"),
]
RENAMING = [Field("old", "Column in a file", "column"), Field("new", "Is read as", "column")]
RECODING = [Field("column", "Column", "column"), Field("old", "This answer", "label"), Field("new", "Becomes", "value")]
RANGE = [
    Field("column", "Column", "column"),
    Field("low", "Lowest valid", "number"),
    Field("high", "Highest valid", "number"),
]
WEIGHT = [Field("cell", "Column, or group", "label"), Field("weight", "Weight", "value")]
CELL_WEIGHT = [replace(WEIGHT[0], kind="text"), WEIGHT[1]]
"""With several grouping columns, where the first field lists a level of each."""
FACTOR = [
    Field("factor", "Factor", "column"),
    Field("levels", "Its levels", "values", 'Such as "left", "right" or 1, 2, 3.', labels_of="factor"),
]
ROWS = {"weights": (WEIGHT, "Add a weight"), "factors": (FACTOR, "Add to the {}")}
"""By the kind of key: a row's fields, and the words of the button that adds one, with {} for the key's label."""
