"""A first protocol for a data file: a guess to edit, for `monitor init` and for the form."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import multimode
from typing import Any

from monitor.designs import DESIGNS
from monitor.designs.shared.hypothesis import Guess
from monitor.errors import Refusal
from monitor.intake.cells import BLANKS
from monitor.intake.problems import Unreadable
from monitor.intake.read import formats
from monitor.intake.read.parts import Part
from monitor.intake.read.sources import printable
from monitor.intake.read.wanted import Wanted
from monitor.intake.uploads import Upload, is_data_file
from monitor.notation.values import fold, value_of
from monitor.protocol.data import Data

_NO_PARTICIPANT = [
    "Survey Preview", "Survey Test", "Spam", "Survey Preview Spam", "Imported Spam", "Offline Survey Preview",
    1, 2, 8, 9, 12, 17,
]  # fmt: skip
_IDS = (
    r"response ?id|participant private id|record_id",
    r"(participant|subject|subj|ppn|ppt|patient|person)[ _.-]?(id|nr|no|num|number|code)?",
    r"id|pid|pnum|ppnr|pp|case|v1|run_id|worker_?id|prolific_pid",
)
_BOOKKEEPING = (
    r"^(v\d+|progress|status|finished|age|year|session)$|duration|index|count|\.this|\.ran$|start|stop|time_|date|frame|version|latitude|longitude|(^|["
    r" _])(id|nr|number)$"
)
_OUTCOMES = (r"(^|[._ ])rt$|^reaction time$|^response_time$", r"score|outcome|mean|total|rating")
_MOST_FILES, _MOST_LEVELS = 30, 8


@dataclass(frozen=True)
class Sample:
    columns: list[str]
    numeric: list[str]
    levels: dict[str, list[str]]
    """Of the columns that have only a few labels."""
    protocol: dict[str, Any]


class _Columns:
    """A sample's cells by folded column name, over all of its files."""

    def __init__(self, tables: list[Part]) -> None:
        self.spelling = {fold(name): printable(name.strip()) for t in tables for name in t.header if name.strip()}
        self.files = [table.file for table in tables for _ in table.rows]
        self.cells = {
            name: [cell.strip() for table in tables for cell in table.columns.get(name, [""] * len(table.rows))]
            for name in self.spelling
        }
        self.distinct = {
            name: list({value_of(cell): cell for cell in dict.fromkeys(cells) if fold(cell) not in BLANKS}.values())
            for name, cells in self.cells.items()
        }
        self.numeric = [name for name, found in self.distinct.items() if found and all(map(_is_number, found))]
        self.levels = {
            name: sorted(found)
            for name, found in self.distinct.items()
            if 2 <= len(found) <= _MOST_LEVELS and max(map(len, found)) <= 40
        }

    def filled(self, name: str) -> int:
        return sum(fold(cell) not in BLANKS for cell in self.cells[name])

    def varies_within(self, owners: Sequence[object], name: str) -> bool:
        pairs = {
            (owner, value_of(cell))
            for owner, cell in zip(owners, self.cells[name], strict=True)
            if fold(cell) not in BLANKS
        }
        return len(pairs) > len({owner for owner, _ in pairs})


def inspect(uploads: Sequence[Upload]) -> Sample:
    columns = _Columns(_tables(uploads))
    spelling, files = columns.spelling, columns.files
    named = (name for pattern in _IDS for name in spelling if re.fullmatch(pattern, name))
    data: dict[str, Any]
    owners: Sequence[object]
    id_ = next((name for name in named if columns.filled(name) > len(files) / 2), None)
    if id_:
        data = {"id": spelling[id_]}
        owners = columns.cells[id_]
    elif len(set(files)) > 1 or "trial_index" in spelling:
        data = {"id": "@file"}
        owners = files
    else:
        data = {"id": "@row"}
        owners = range(len(files))
    if {"finished", "status"} <= spelling.keys():  # Qualtrics, which counts previews, tests and spam as finished
        data["where"] = {spelling["finished"]: True, spelling["status"]: {"not": _NO_PARTICIPANT}}

    outcome = _likely_outcome(columns, [name for name in columns.numeric if name != id_])
    guess = _guess(columns, owners, outcome)
    if outcome and columns.varies_within(owners, outcome):
        data["min_rows"] = max(multimode(Counter(filter(None, owners)).values()))
        data["measures"] = {"average": {"mean": spelling[outcome]}}
        guess = replace(guess, outcome="average")
    levels = {spelling[name]: found for name, found in columns.levels.items()}
    numeric = [spelling[name] for name in columns.numeric]
    return Sample(list(spelling.values()), numeric, levels, {"data": data, "hypotheses": [_first_suiting(guess)]})


def _guess(columns: _Columns, owners: Sequence[object], outcome: str | None) -> Guess:
    """`outcome` is the likeliest numeric column, if there is any."""
    spelling = columns.spelling
    with_two_labels = [name for name, levels in columns.levels.items() if len(levels) == 2]
    pairs = [name for name in with_two_labels if not columns.varies_within(owners, name)]
    if not outcome:
        binary = _likely_outcome(columns, pairs)
        return Guess(spelling[binary], columns.levels[binary]) if binary else Guess("COLUMN", [])
    for group in pairs:
        if group != outcome and re.search("cond|group|arm|treat", group):
            return Guess(spelling[outcome], [], spelling[group], columns.levels[group])
    return Guess(spelling[outcome], [])


def _first_suiting(guess: Guess) -> dict[str, Any]:
    drafts = ((test, design.guessed(guess)) for test, design in DESIGNS.items())
    return next({"name": "main", "test": test} | keys for test, keys in drafts if keys)


def _likely_outcome(columns: _Columns, names: list[str]) -> str | None:
    def promise(name: str) -> tuple[Any, ...]:
        variety, named = min(len(columns.distinct[name]), 3), [bool(re.search(p, name)) for p in _OUTCOMES]
        return variety > 1, not re.search(_BOOKKEEPING, name), named, variety, columns.filled(name)

    return max(names, key=promise, default=None)


def _is_number(cell: str) -> bool:
    return type(value_of(cell.replace(",", "."))) is float


def as_commented_toml(sample: Sample) -> str:
    data, [hypothesis] = sample.protocol["data"], sample.protocol["hypotheses"]
    lines = ["# A guess from your file. Check every line before the first data go in.", 'title = ""', ""]
    lines += [f"# Numbers: {', '.join(sample.numeric[:40])}"]
    lines += [f"# {name}: {printable(', '.join(levels))}" for name, levels in list(sample.levels.items())[:15]]
    lines += [
        "",
        "[data]",
        f"id = {_toml(data['id'])}  # tells participants apart",
        "# missing = [-9]  # codes that mean no answer",
    ]
    lines.append(
        f"where = {_toml(data['where'])}  # rows to keep"
        if "where" in data
        else "# where = { block = [1, 2] }  # rows to keep"
    )
    lines.append("# include = { accuracy = { min = 0.7 } }  # participants to keep")
    if "measures" in data:
        lines += [
            f"min_rows = {data['min_rows']}  # an id with fewer rows, after `where`, is incomplete",
            "",
            "[data.measures]  # one number per id, from its trials",
        ]
        lines += [
            f"{name} = {_toml(measure)}  # add where = {{ ... }} to choose trials"
            for name, measure in data["measures"].items()
        ]
    remarks = {
        "test": f"one of: {', '.join(DESIGNS)}",
        "levels": "first minus second",
    }
    lines += [
        "",
        "[[hypotheses]]",
        *(
            f"{key} = {_toml(value)}" + (f"  # {remarks[key]}" if key in remarks else "")
            for key, value in hypothesis.items()
        ),
    ]
    if "against" in DESIGNS[hypothesis["test"]].model_fields:
        lines.append("# against = 0  # the value that the mean is compared with")
    lines += [
        'direction = "two-sided"  # or "greater", "less"',
        '# scale = "raw"  # with a prior: "raw" or "standardized"',
        '# prior = "normal(0, 5)"',
    ]
    lines += [
        "",
        "[stopping]",
        "upper = 4",
        'lower = "1/4"',
        "# min_n = 40  # the default is 20 for each group",
        "# max_n = 200",
        'every = "batch"  # or a step such as 10',
    ]
    return "\n".join(
        [*lines, "", "[planning]", "# smallest_effect = 0.3  # to be told how often the rule would miss it", ""]
    )


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{ "
            + ", ".join(
                f"{key if re.fullmatch('[A-Za-z0-9_-]+', key) else _toml(key)} = {_toml(v)}" for key, v in value.items()
            )
            + " }"
        )
    return json.dumps(value, ensure_ascii=False)


def _tables(uploads: Sequence[Upload]) -> list[Part]:
    tables: list[Part] = []
    for upload in formats.unpack(uploads):
        if upload.swept_up and not is_data_file(upload.name):
            continue
        try:
            tables += [table] if (table := formats.read_table(upload, Wanted(Data()))).rows else []
        except Unreadable as refusal:
            if not upload.swept_up:
                raise Refusal(str(refusal.problems[0])) from None
        if len(tables) == _MOST_FILES:
            break
    if not tables:
        raise Refusal("No table was found: there should be a row of column names, with data under it.")
    return tables
