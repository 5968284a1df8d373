"""Whatever happens to an experiment, its results are those of `analyze` on each id's latest rows."""

import json
import random
from collections import Counter
from itertools import count

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from monitor import Refusal, analyze
from monitor.services.experiments import corrections, erasure, lifecycle, withdrawals
from tests.support import TWO_GROUPS, near, protocol
from tests.support.lab import file

COLUMNS = ["id", "arm", "ok", "age", "day", "block", "x"]
SHAPES = {
    "flat": {},
    "trials": {"measures": {"x": {"mean": "x"}}},
    "diary": {"measures": {"x": {"sum": "x", "if_none": "missing"}}, "sessions": True, "session_by": "day"},
    "task and survey": {"measures": {"x": {"mean": "x"}}},
}
AMENDMENTS = [
    ({}, {}),
    ({"where": {"ok": 1}}, {}),
    ({"where": {"ok": [1, 2]}}, {}),
    ({"where": "ok == 1 and block > 1"}, {}),
    ({"where": "ok == 1 and block > 2", "missing": [-9]}, {}),
    ({"where": "ok != 0 and id != 'p1'"}, {}),
    ({"where": {"ok": 1}, "include": {"age": {"min": 25}}}, {}),
    ({"missing": [-9]}, {"covariates": "age"}),
    ({"where": "age >= 30"}, {}),
    ({"where": "age >= 25 and ok > 0", "missing": [-9]}, {}),
]
NO_STOP = {"upper": False, "lower": False}
names = (f"study-{i}" for i in count())
seeds = st.integers(0, 10**6)


def as_files(rows, rng, shape):
    if shape != "task and survey":
        return [as_file(rows, COLUMNS, "export", rng)]
    one_for_each = list({row["id"]: row for row in rows}.values())
    survey = as_file(one_for_each, ["id", "arm", "age", "ok"], "survey", rng)
    return rng.sample([survey, as_file(rows, ["id", "day", "block", "x"], "task", rng)], 2)


def as_file(rows, columns, name, rng):
    """Save the rows in one of the ways in which a lab might, with rows and columns in any order."""
    columns = rng.sample(columns, len(columns))
    rows = rng.sample(rows, len(rows)) if rng.random() < 0.5 else rows
    name = f"{name} {rng.randrange(3)}"
    way = rng.choice(["plain", "European", "padded", "JSON"])
    if way == "JSON":
        return file(json.dumps([{column: row[column] for column in columns} for row in rows]), f"{name}.json")

    def written(cell):
        if isinstance(cell, float):
            return {"plain": repr(cell), "European": repr(cell).replace(".", ","), "padded": f"{cell:.6f}"}[way]
        return (
            "" if cell is None else str(cell).upper() if way == "padded" and cell in ("drug", "placebo") else str(cell)
        )

    lines = [columns, *([written(row[column]) for column in columns] for row in rows)]
    return file("".join((";" if way == "European" else ",").join(line) + "\n" for line in lines), f"{name}.csv")


class Study(RuleBasedStateMachine):
    """Keeps its own account of the standing batches and the changes by hand, which shares no code with intake."""

    def __init__(self, lab, shape):
        super().__init__()
        self.lab = lab
        self.shape = shape
        self.protocol = self.amended(*AMENDMENTS[1])
        self.lab.create(self.protocol, next(names))
        self.batches = {}
        """By number, the rows that each has of each id."""
        self.people = count()
        self.values = count(1)
        self.corrected = {}
        """The right value of each wrong one. No value comes twice."""
        self.excluded = set()
        self.new_people(0)

    def amended(self, data, hypothesis):
        return protocol(SHAPES[self.shape] | data, NO_STOP, **TWO_GROUPS, **hypothesis)

    def latest(self):
        found = {}
        for batch in self.batches.values():
            for id_, rows in batch.items():
                days = {row["day"] for row in rows}
                kept = [row for row in found.get(id_, []) if self.shape == "diary" and row["day"] not in days]
                found[id_] = kept + rows
        return found

    def value(self, rng):
        return round(rng.randrange(1, 9) + next(self.values) / 10_000 + 0.00001, 5)

    def row(self, person, day, rng):
        x = rng.choices([self.value(rng), None, -9], [8, 1, 1])[0]
        ok = person["ok"] if self.shape == "task and survey" else rng.choices([1, 2, 0], [6, 1, 1])[0]
        return person | {"ok": ok, "day": day, "block": rng.randint(1, 4), "x": x}

    def send(self, by_id, rng, *, may_need_a_reason=False):
        sent = as_files([row for rows in by_id.values() for row in rows], rng, self.shape)
        try:
            receipt = self.lab.send(sent)
        except Refusal as refusal:
            if not (may_need_a_reason and refusal.needs_reason):
                raise
            receipt = self.lab.send(sent, reason="Mended")
        assert sum(receipt.rows.values()) == sum(map(len, by_id.values())) + (len(sent) - 1) * len(by_id)
        assert sum(receipt.observations.values()) == len(by_id)
        self.batches[receipt.batch] = by_id

    def someone(self, rng):
        return rng.choice(sorted(self.latest().items()))

    @rule(seed=seeds)
    def new_people(self, seed):
        rng = random.Random(seed)
        by_id = self.latest() if rng.random() < 0.4 else {}
        for _ in range(rng.randint(2, 6)):
            person = {"id": f"p{next(self.people)}", "arm": rng.choice(["drug", "placebo"]), "age": rng.randint(20, 60)}
            person["ok"] = rng.choice([1, 1, 1, 2, 0])
            days = [1] if self.shape == "flat" else [rng.randint(1, 3) for _ in range(rng.randint(1, 5))]
            by_id[person["id"]] = [self.row(person, day, rng) for day in days]
        self.send(by_id, rng)

    @precondition(lambda self: self.latest())
    @rule(seed=seeds)
    def send_some_again(self, seed):
        rng = random.Random(seed)
        self.send(dict([self.someone(rng), self.someone(rng)]), rng)

    @precondition(lambda self: self.latest() and self.shape != "flat")
    @rule(seed=seeds)
    def more_rows(self, seed):
        rng = random.Random(seed)
        id_, rows = self.someone(rng)
        new = self.row(rows[0], max(row["day"] for row in rows) + 1, rng)
        alone = self.shape == "diary" and rng.random() < 0.5
        self.send({id_: [new] if alone else [*rows, new]}, rng, may_need_a_reason=self.was_left_out(id_))

    @precondition(lambda self: self.latest())
    @rule(seed=seeds, column=st.sampled_from(["x", "ok"]))
    def change_a_cell(self, seed, column):
        rng = random.Random(seed)
        id_, rows = self.someone(rng)
        at = rng.randrange(len(rows))
        cell = self.value(rng) if column == "x" else rng.choice([0, 1, 2])
        is_of_the_id = column == "ok" and self.shape == "task and survey"
        changed = [row | {column: cell} if i == at or is_of_the_id else row for i, row in enumerate(rows)]
        is_filled_in = column == "x" and rows[at]["x"] is None
        self.send({id_: changed}, rng, may_need_a_reason=not is_filled_in or self.was_left_out(id_))

    def was_left_out(self, id_):
        """Someone who was found to fail `where` comes back only with a reason."""
        return id_ not in self.lab.values()

    @precondition(lambda self: self.latest())
    @rule(seed=seeds)
    def correct(self, seed):
        rng = random.Random(seed)
        id_, _ = self.someone(rng)
        with self.lab.view() as view:
            record = view.unblinded_ledger().latest([id_])[id_]
        trials = [cell for session in record.get("trials", []) for cell in session["columns"]["x"]]
        cells = [record["cells"].get("x", "")] if self.shape == "flat" else trials
        wrong = [(trial, float(cell)) for trial, cell in enumerate(cells, 1) if cell not in ("", "-9")]
        if wrong:
            trial, value = rng.choice(wrong)
            self.corrected[value] = self.value(rng)
            right = {"x": str(self.corrected[value])}
            self.lab.do(corrections.correct, id_, right, "A typo", trial=trial if trials else None)

    @precondition(lambda self: self.latest())
    @rule(seed=seeds)
    def exclude_or_include(self, seed):
        id_, _ = self.someone(random.Random(seed))
        self.excluded ^= {id_}
        self.lab.do(corrections.set_excluded, id_, id_ in self.excluded, "A fire alarm")

    @rule(amendment=st.sampled_from(AMENDMENTS))
    def amend(self, amendment):
        if self.amended(*amendment) != self.protocol:
            self.protocol = self.amended(*amendment)
            self.lab.do(lifecycle.amend, self.protocol, "A reviewer asked for it")

    @precondition(lambda self: self.batches)
    @rule(seed=seeds)
    def withdraw(self, seed):
        rng = random.Random(seed)
        number = rng.choice(list(self.batches))
        del self.batches[number]
        try:
            notes = self.lab.do(withdrawals.withdraw, number, "The wrong file")
        except Refusal as refusal:
            if "changed nothing" not in str(refusal):
                raise
            return
        if "send it again" in "".join(notes) and self.latest():
            self.send(self.latest(), rng, may_need_a_reason=True)

    @precondition(lambda self: self.latest())
    @rule(seed=seeds)
    def erase(self, seed):
        id_, _ = self.someone(random.Random(seed))
        self.lab.do(erasure.erase, id_, "Consent withdrawn")
        for batch in self.batches.values():
            batch.pop(id_, None)

    @rule(seed=seeds)
    def send_all_that_is_awaited(self, seed):
        if self.lab.status().awaiting_files:
            self.send(self.latest(), random.Random(seed))
            assert not self.lab.status().awaiting_files

    @invariant()
    def the_files_decide(self):
        status = self.lab.status()
        [result] = status.hypotheses
        latest = self.latest()
        flow = result.flow
        assert flow.received == flow.analysed + flow.awaiting + flow.excluded == len(latest)
        if status.awaiting_files:
            assert result.log_bf10 is None
            return
        rows = [row for id_, own in latest.items() if id_ not in self.excluded for row in own]
        if not rows:
            assert result.n == 0
            return
        rows = [row | {"x": self.corrected.get(row["x"], row["x"])} for row in rows]
        [expected] = analyze(self.protocol, rows).hypotheses
        assert (result.n, flow.awaiting, flow.groups) == (expected.n, expected.flow.awaiting, expected.flow.groups)
        assert by_group(flow) == by_group(expected.flow)
        assert result.log_bf10 == (expected.log_bf10 and near(expected.log_bf10))

    def teardown(self):
        self.send_all_that_is_awaited(0)
        self.the_files_decide()
        assert self.lab.verify().waiting == 0


def by_group(flow):
    found = Counter()
    for exclusion in flow.exclusions:
        if exclusion.rule != "excluded by hand":
            found[exclusion.group] += exclusion.n
    return found


@pytest.mark.parametrize("shape", SHAPES)
def test_after_any_history_the_results_are_those_of_the_latest_rows(quick_lab, shape):
    limits = settings(
        max_examples=10,
        stateful_step_count=16,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Study(quick_lab, shape), settings=limits)
