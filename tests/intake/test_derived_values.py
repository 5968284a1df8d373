"""What `analyze` derives with formulas: for random protocols, at the stated limits, and after a slip in a name."""

import random
import time
from collections import Counter

import pytest

from monitor import Refusal, analyze
from monitor.analysis import offline
from monitor.analysis.history import OneBatch
from monitor.notation.formulas.parsing import MOST_LEVELS, parse
from monitor.protocol import read_protocol
from monitor.protocol.definitions import LONGEST_CHAIN, MOST_SUBSETS
from tests.intake.row_by_row import STATISTICS, Participant
from tests.notation.row_by_row import FAULT
from tests.support import protocol
from tests.support.lab import file

CONDITIONS = ["{} > 1", "{} <= {}", "side == 'left'", "{} and not {}", "is_blank({}) or {} != 2", "{} in [0, 3]"]
STEPPING_CONDITIONS = ["lag({}) > 0", "side == lag(side)", "row() > 1", "lead({}, 2, 1)"]
OF_ROWS = ["{} + {}", "{} * {} - 1", "{} if side == 'left' else {}", "max({}, 1)", "{} if {} > 0 else ''", *CONDITIONS]
STEPPING = ["lag({})", "{} - lag({}, 2, 0)", "lead({})", "row() % 3", *STEPPING_CONDITIONS]
OF_IDS = ["{} - {}", "{} + age", "{} / {}", "1 / ({} > 0)", "{} if {} > 1 else age", "abs({}) * 2"]


def filled(rng, shapes, operand):
    shape = rng.choice(shapes)
    return shape.format(*(operand() for _ in range(shape.count("{}"))))


def random_data(rng):
    """Draw a `[data]` section. Each definition may build on those before it."""
    columns = ["a", "b", "rt"]

    def of_rows(shapes):
        return filled(rng, shapes, lambda: rng.choice(columns))

    def term():
        subset = f"[{of_rows(CONDITIONS + STEPPING_CONDITIONS)}]" if rng.random() < 0.5 else ""
        return rng.choice(list(measures)) + subset

    data = {"computed": {"c0": of_rows(OF_ROWS)}}
    columns.append("c0")
    if rng.random() < 0.5:
        data["where"] = f"{of_rows(CONDITIONS)} or {of_rows(CONDITIONS)}"
    for name in ("c1", "c2"):
        data["computed"][name] = of_rows(OF_ROWS + STEPPING * 2)
        columns.append(name)

    measures = {"m0": {"mean": "rt"}}
    for name in ("m1", "m2", "m3"):
        statistic = rng.choice(list(STATISTICS))
        options = {
            "where": of_rows(CONDITIONS + STEPPING_CONDITIONS),
            "trim_sd": rng.choice([1, 1.5, {"above": 1}, {"below": 1.2}, {"above": 2, "below": 1}]),
            "min_items": 3,
        }
        measures[name] = {statistic: rng.choice(columns)} | {k: v for k, v in options.items() if rng.random() < 0.4}
        if statistic in ("count", "sum"):
            measures[name]["if_none"] = rng.choice([0, "missing"])
    for name in ("m4", "m5"):
        measures[name] = filled(rng, OF_IDS, term)
    if rng.random() < 0.3:
        data["include"] = f"{term()} > 0.5"
    return data | {"measures": measures} | rng.choice([{}, {"sessions": True}, {"sessions": True, "session_by": "day"}])


def random_rows(rng, days):
    """The ids' rows are shuffled together, and so are the days."""

    def cell():
        return rng.choice([None, 0.0, 1.0, 1.0, 2.0, 3.0, 3.0, 7.5])

    cells = [(f"p{i}", 20.0 + i, day) for i in range(5) for day in days for _ in range(rng.randint(1, 14))]
    times = rng.sample(range(200, 900), len(cells))
    rows = [
        {"id": id_, "age": age, "day": day, "side": rng.choice(["left", "right"]), "a": cell(), "b": cell(), "rt": rt}
        for (id_, age, day), rt in zip(cells, map(float, times), strict=True)
    ]
    return rng.sample(rows, len(rows))


def as_file(rows, name):
    lines = [rows[0], *(["" if cell is None else str(cell) for cell in row.values()] for row in rows)]
    return file("".join(",".join(line) + "\n" for line in lines), name)


def row_by_row(data, rows, days):
    """Give each id's value of each measure, or the reason why it has none. None if the batch must be refused."""
    found = {}
    for id_ in {row["id"] for row in rows}:
        one = Participant.of(data, [[row for row in rows if (row["id"], row["day"]) == (id_, day)] for day in days])
        is_included = one.value(parse(data.get("include", "true"))) if one.trials else 0
        if is_included == 0:
            found[id_] = ["excluded"] * len(data["measures"])
            continue
        values = [one.value(parse(name)) for name in data["measures"]]
        if FAULT in [is_included, *values]:
            return None
        found[id_] = ["awaiting" if None in (is_included, value) else value for value in values]
    return found


@pytest.fixture
def derived(monkeypatch):
    """What `analyze` last handed to its hypotheses, in the form of `row_by_row`."""
    found = {}

    def as_history(received):
        standings = {one.revision.id: one.standings for one in received}
        found.clear()
        for id_, own in standings.items():
            reasons = ["awaiting" if standing.status == "awaiting" else "excluded" for standing in own]
            found[id_] = [one.entry[0] if one.entry else reason for one, reason in zip(own, reasons, strict=True)]
        return OneBatch(standings.items())

    monkeypatch.setattr(offline, "_as_history", as_history)
    return found


def test_random_protocols_give_what_a_row_by_row_computation_does(derived):
    seen = Counter()
    for seed in range(50):
        rng = random.Random(seed)
        data = random_data(rng)
        days = [1, 2] if "sessions" in data else [1]
        rows = random_rows(rng, days)
        by_day = [as_file([row for row in rows if row["day"] == day], f"day-{day}.csv") for day in days]
        files = [as_file(rows, "all.csv")] if "session_by" in data else by_day
        hypotheses = [{"name": name, "test": "one-sample", "outcome": name} for name in data["measures"]]
        given = protocol(data) | {"hypotheses": hypotheses}

        expected = row_by_row(data, rows, days)
        if expected is None:
            with pytest.raises(Refusal, match="infinite or impossible"):
                analyze(given, files)
            seen["refused"] += 1
            continue
        analyze(given, files)
        assert derived.keys() == expected.keys(), seed
        for id_, values in expected.items():
            wanted = [value if isinstance(value, str) else pytest.approx(value, rel=1e-9, abs=1e-9) for value in values]
            assert derived[id_] == wanted, (seed, id_, data)
            seen.update(value if isinstance(value, str) else "value" for value in values)
    assert seen["value"] > 3 * seen["awaiting"]
    assert min(seen["awaiting"], seen["excluded"], seen["refused"]) > 0


def chain(prefix, first, step, length=LONGEST_CHAIN):
    """Give definitions of which each builds on the one before, and the last is called `prefix`."""
    names = [*(f"{prefix}{i}" for i in range(1, length)), prefix]
    return dict(zip(names, [first, *(step.format(name) for name in names[:-1])], strict=True))


def nested(inner, levels=MOST_LEVELS):
    return "abs(" * levels + inner + ")" * levels


SOME_SUBSETS = " + ".join(f"m[k<{i + 2}]" for i in range(MOST_SUBSETS)).replace(" ", "")
AT_THE_LIMITS = {
    "chains": ({"computed": chain("c", "y", "{} + 1"), "measures": chain("x", {"mean": "c"}, "{} + 1")}, 400),
    "chains that use each link twice": (
        {"computed": chain("c", "y", "({0} + {0}) / 2"), "measures": chain("x", {"mean": "c"}, "({0} + {0}) / 2")},
        2,
    ),
    "chains of subsets": ({"measures": chain("x", {"mean": "y"}, "{}[k]", length=100)}, 3),
    "nesting everywhere": (
        {
            "computed": chain("c", "y", nested("{}"), length=20),
            "measures": chain("x", {"mean": "c", "where": nested("c")}, nested("{}"), length=20),
            "where": nested("c"),
            "include": nested("x"),
        },
        2,
    ),
    "length": ({"computed": {"c": "+".join("y" * 5000)}, "measures": {"x": {"mean": "c"}}}, 10_000),
    "subsets": ({"measures": {"m": {"mean": "y"}, "x": SOME_SUBSETS}}, 2000),
}


@pytest.mark.parametrize("kind", AT_THE_LIMITS)
def test_a_protocol_at_the_limits_is_worked_out_in_good_time(kind, derived):
    data, value = AT_THE_LIMITS[kind]
    start = time.process_time()
    analyze(protocol(data), [file("id,k,y\na,0,1\na,1,3\nblank,1,\n")])
    assert time.process_time() - start < 10
    assert derived["a"] == [value]


@pytest.mark.parametrize(
    ("formula", "slip", "meant"),
    [
        ("1 / speeed", "speeed", "speed"),
        ("speed[is_fats]", "is_fats", "is_fast"),
        ("speed[corect]", "corect", "correct"),
    ],
)
@pytest.mark.parametrize("entrance", ["analyze", "experiment"])
def test_a_misspelt_name_is_pointed_at_when_data_come(formula, slip, meant, entrance, quick_lab):
    measures = {"speed": {"mean": "rt", "where": "correct and not is_fast"}, "x": formula}
    given = protocol({"computed": {"is_fast": "rt < 200"}, "measures": measures})
    files = [file("id,rt,correct\na,500,1\n")]
    with pytest.raises(Refusal) as refused:
        analyze(given, files) if entrance == "analyze" else quick_lab.create(given).send(files)
    assert f"Did you mean {meant!r}?" in str(refused.value)
    assert f"data.measures.x: {formula.replace(slip, '▶' + slip)}" in str(refused.value)


def test_a_column_of_a_formula_may_come_later_if_it_is_like_no_other_name(quick_lab):
    receipt = quick_lab.create(protocol({"measures": {"x": "week8 - baseline"}})).send("id,baseline\na,5\n")
    assert "This batch has no column 'week8'." in receipt.notes


SCORED = {"computed": {"correct": "not is_blank(key) and key == answer"}, "measures": {"x": {"mean": "correct"}}}
ANSWERS = file("id,answer\na,f\nb,j\nc,f\n", "answers.csv")
KEYS = file("id,key\na,f\na,j\na,\na,f\nb,j\nb,j\n", "keys.csv")


@pytest.mark.parametrize("batches", [[[ANSWERS, KEYS]], [[ANSWERS], [KEYS]], [[KEYS], [ANSWERS], [KEYS]]])
def test_a_computed_column_takes_an_ids_one_value_from_another_file(batches, quick_lab):
    quick_lab.create(protocol(SCORED | {"later": ["answer", "key"]}))
    for batch in batches:
        quick_lab.send(batch, reason="The answers came later")
    assert {id_: values.get("x") for id_, values in quick_lab.values().items()} == {"a": 0.5, "b": 1, "c": None}


def test_a_row_that_could_be_a_session_or_a_value_for_all_trials_is_refused():
    files = [ANSWERS, KEYS, file("id,key\nb,f\n", "one more.csv")]
    with pytest.raises(Refusal, match=r"session of one trial.*session_by"):
        analyze(protocol(SCORED | {"sessions": True}), files)


@pytest.mark.parametrize(
    "data", [{"computed": {"x": "row()"}}, {"computed": {"n": "1"}, "measures": {"x": {"sum": "n"}}}]
)
def test_trials_need_a_column_of_the_files(data):
    with pytest.raises(Refusal, match="uses no column of the files"):
        read_protocol(protocol(data))


@pytest.mark.parametrize(("least", "counts"), [({}, [3, 1]), ({"min_items": 2}, [3, "awaiting"])])
@pytest.mark.parametrize("trim", [{}, {"trim_sd": 3}])
def test_a_count_of_items_is_missing_only_below_min_items(least, counts, trim, derived):
    measure = {"count": ["q1", "q2", "q3"]} | least | trim
    analyze(protocol({"measures": {"x": measure}}), [file("id,q1,q2,q3\na,1,2,3\nb,1,,\n")])
    assert derived["a"] + derived["b"] == counts
