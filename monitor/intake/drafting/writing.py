"""A draft as a TOML file. What only the researcher can know is written as a comment, so it cannot run unread."""

import json
import re
from typing import Any

from monitor.designs import DESIGNS
from monitor.intake.drafting.draft import Draft

_MOST_NUMERIC = 40
_MOST_WITH_LEVELS = 15

_OPEN_ID = """\
# The rows do not show what tells participants apart. Give a column, or several such as ["site", "number"].
# Give "@row" only if no participant has more than one row, and "@file" if each file is one participant's.
id = ""\
"""
_RULE = """\
[stopping]
upper = 4
lower = "1/4"
# min_n = 40  # the default is 20 for each group
# max_n = 200
every = "batch"  # or a step such as 10

[planning]
# smallest_effect = 0.3  # to be told how often the rule would miss it\
"""


def as_commented_toml(draft: Draft) -> str:
    opening = ["# A draft from your data. Add a hypothesis, and check every line before the first data go in."]
    sections = [[*opening, 'title = ""'], _columns(draft), _data(draft), _measures(draft), _hypothesis(), [_RULE]]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _columns(draft: Draft) -> list[str]:
    lines = []
    if draft.numeric:
        lines.append(f"# Numbers: {', '.join(draft.numeric[:_MOST_NUMERIC])}")
    for name, levels in list(draft.levels.items())[:_MOST_WITH_LEVELS]:
        lines.append(f"# {name}: {', '.join(levels)}")
    return lines


def _data(draft: Draft) -> list[str]:
    lines = ["[data]"]
    lines.append(f"id = {_toml(draft.id)}  # tells participants apart" if draft.id else _OPEN_ID)
    lines.append("# missing = [-9]  # codes that mean no answer")
    if draft.where:
        lines.append(f"where = {_toml(draft.where)}  # rows to keep")
    else:
        lines.append("# where = { block = [1, 2] }  # rows to keep")
    lines.append("# include = { accuracy = { min = 0.7 } }  # participants to keep")
    if draft.has_trials and draft.usual_rows:
        lines.append(f"# min_rows = {draft.usual_rows}  # an id with fewer rows, after `where`, is incomplete")
    return lines


def _measures(draft: Draft) -> list[str]:
    if not draft.has_trials:
        return []
    return [
        "# Each participant has several rows. A measure makes one number of them, which a hypothesis can name.",
        "# [data.measures]",
        '# average = { mean = "COLUMN" }  # add where = { ... } to choose trials',
    ]


def _hypothesis() -> list[str]:
    lines = ["# The tests, each with an example of its keys. Put your own columns in place of x, y and the others."]
    for test, design in DESIGNS.items():
        lines.append(f"#   {test}: {_pairs(design.example)}")
    lines += [
        "# Take the # off the next lines, and fill them in.",
        "# [[hypotheses]]",
        '# test = "TEST"',
        '# outcome = "COLUMN"  # and the test\'s other keys, one to a line',
        '# direction = "two-sided"  # or "greater", "less"',
    ]
    return lines


def _toml(value: Any) -> str:
    """Write a value on one line, which tomli_w does not do for a table."""
    if isinstance(value, dict):
        return f"{{ {_pairs(value)} }}"
    return json.dumps(value, ensure_ascii=False)


def _pairs(table: dict[str, Any]) -> str:
    return ", ".join(f"{_key(key)} = {_toml(value)}" for key, value in table.items())


def _key(key: str) -> str:
    return key if re.fullmatch("[A-Za-z0-9_-]+", key) else _toml(key)
