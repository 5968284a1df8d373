"""A first protocol for a data file: a guess to edit, for `monitor init` and for the form."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import multimode
from typing import Any

from monitor.errors import Refusal
from monitor.intake import formats
from monitor.intake.cells import BLANKS
from monitor.intake.problems import Unreadable
from monitor.intake.sources import printable
from monitor.intake.tables import Table, Wanted
from monitor.intake.uploads import Upload, is_data_file
from monitor.protocol.data import Data
from monitor.protocol.values import fold, value_of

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


def inspect(uploads: Sequence[Upload]) -> Sample:
    tables = _tables(uploads)
    spelling = {fold(name): printable(name.strip()) for table in tables for name in table.header if name.strip()}
    cells = {
        name: [cell.strip() for table in tables for cell in table.columns.get(name, [""] * len(table.rows))]
        for name in spelling
    }
    filled = {name: [cell for cell in column if fold(cell) not in BLANKS] for name, column in cells.items()}
    distinct = {name: {value_of(cell): cell for cell in dict.fromkeys(column)} for name, column in filled.items()}
    numeric = [
        name
        for name in spelling
        if distinct[name] and all(type(value_of(cell.replace(",", "."))) is float for cell in distinct[name].values())
    ]
    levels = {
        name: sorted(found.values())
        for name, found in distinct.items()
        if 2 <= len(found) <= _MOST_LEVELS and max(map(len, found.values())) <= 40
    }

    files = [table.file for table in tables for _ in table.rows]
    id_ = next(
        (
            name
            for pattern in _IDS
            for name in spelling
            if re.fullmatch(pattern, name) and len(filled[name]) > len(files) / 2
        ),
        None,
    )
    per_file = len(tables) > 1 or "trial_index" in spelling
    owners = cells[id_] if id_ else files if per_file else list(map(str, range(len(files))))
    data: dict[str, Any] = {"id": spelling[id_] if id_ else "@file" if per_file else "@row"}
    if {"finished", "status"} <= spelling.keys():  # Qualtrics, which counts previews as finished
        data["where"] = {spelling["finished"]: True, spelling["status"]: {"not": ["Survey Preview", 1]}}

    def varies_within_ids(name: str) -> bool:
        seen = defaultdict(set)
        for owner, cell in zip(owners, cells[name], strict=True):
            seen[owner].update([value_of(cell)] if fold(cell) not in BLANKS else [])
        return any(len(values) > 1 for values in seen.values())

    candidates = [
        name for name in numeric if name != id_ and len(distinct[name]) > 1 and not re.search(_BOOKKEEPING, name)
    ] or [n for n in numeric if n != id_]
    if not candidates:
        return Sample(
            list(spelling.values()),
            [],
            {spelling[n]: v for n, v in levels.items()},
            {"data": data, "hypotheses": [{"test": "proportion", "outcome": "COLUMN"}]},
        )
    column = max(
        candidates,
        key=lambda name: ([bool(re.search(p, name)) for p in _OUTCOMES], len(distinct[name]) > 2, len(filled[name])),
    )
    hypothesis = {"name": "main", "test": "one-sample", "outcome": spelling[column]}
    if varies_within_ids(column):
        data |= {
            "min_rows": max(multimode(Counter(filter(None, owners)).values())),
            "measures": {"average": {"mean": spelling[column]}},
        }
        hypothesis["outcome"] = "average"
    groups = [
        name
        for name in levels
        if len(levels[name]) == 2
        and name != column
        and re.search("cond|group|arm|treat", name)
        and not varies_within_ids(name)
    ]
    two_groups = {"test": "two-sample", "group": spelling[groups[0]], "levels": levels[groups[0]]} if groups else {}
    protocol = {"data": data, "hypotheses": [hypothesis | two_groups]}
    return Sample(
        list(spelling.values()), [spelling[n] for n in numeric], {spelling[n]: v for n, v in levels.items()}, protocol
    )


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
        "test": "or one-sample, paired, two-sample, contrast, regression, correlation, proportion, two-proportions",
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
    lines += ["# against = 0  # the value that the mean is compared with"] * (hypothesis["test"] == "one-sample")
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


def _tables(uploads: Sequence[Upload]) -> list[Table]:
    tables: list[Table] = []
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
