"""Each recipe of the cookbook, worked out with plain Python from its files' rows.

A function takes the rows of one id and gives its values, with "excluded" if the recipe has an `include`.
"""

from datetime import date
from itertools import pairwise
from statistics import NormalDist, mean, stdev


def numbers(rows, column, **wanted):
    chosen = [row for row in rows if all(row.get(name) == value for name, value in wanted.items())]
    return [float(row[column]) for row in chosen if row.get(column, "") not in ("", "n/a")]


def accuracy_from_keys(rows):
    accuracy = mean((row["side"], row["key"].lower()) in [("left", "f"), ("right", "j")] for row in rows)
    return {"accuracy": accuracy, "excluded": accuracy < 0.5}


def trials_after_an_error(rows):
    after = {"0": [], "1": []}
    for previous, row in pairwise(rows):
        if row["correct"] == "1":
            after[previous["correct"]].append(float(row["rt"]))
    if not after["0"]:
        return {"speed": mean(after["1"]), "after_error": None, "slowing": None}
    return {"speed": mean(after["1"]), "after_error": mean(after["0"]), "slowing": mean(after["0"]) - mean(after["1"])}


def d_prime(rows):
    def z(item):
        responses = [row["response"] for row in rows if row["item"] == item]
        return NormalDist().inv_cdf((responses.count("old") + 0.5) / (len(responses) + 1))

    return {"dprime": z("old") - z("new"), "criterion": round(-(z("old") + z("new")) / 2, 12) + 0.0}


def iat(rows):
    rows = [row for row in rows if float(row["rt"]) <= 10_000]

    def block_mean(**block):
        right = numbers(rows, "rt", correct="1", **block)
        return mean(right + [mean(right) + 600 for _ in numbers(rows, "rt", correct="0", **block)])

    ratios = []
    for stage in ("practice", "test"):
        difference = block_mean(stage=stage, pairing="incompatible") - block_mean(stage=stage, pairing="compatible")
        ratios.append(difference / stdev(numbers(rows, "rt", stage=stage)))
    too_fast = mean(rt < 300 for rt in numbers(rows, "rt"))
    return {"too_fast": too_fast, "d": mean(ratios), "excluded": too_fast > 0.1}


def mixed_design(rows):
    effect = mean(numbers(rows, "rt", congruent="0")) - mean(numbers(rows, "rt", congruent="1"))
    return {"group": rows[0]["group"], "effect": effect}


def reversed_scale(rows):
    items = numbers(rows, "q1") + numbers(rows, "q3") + [6 - x for x in numbers(rows, "q2") + numbers(rows, "q4")]
    if len(items) < 3:
        return {"trust": None, "percent": None}
    return {"trust": mean(items), "percent": 25 * (mean(items) - 1)}


def change_from_baseline(rows):
    if len(rows) == 1:
        return {"change": None, "interval": None}
    first, second = rows
    interval = (date.fromisoformat(second["date"]) - date.fromisoformat(first["date"])).days
    return {"change": float(second["score"]) - float(first["score"]), "interval": interval, "excluded": interval < 49}


def prolific(rows):
    export, ratings = rows[0], numbers(rows, "rating")
    is_included = export["Status"] == "APPROVED" and int(export["Age"]) >= 18
    return {"liking": mean(ratings) if ratings else None, "excluded": not is_included}


def bids(rows):
    switch, stay = (mean(numbers(rows, "response_time", trial_type=kind)) for kind in ("switch", "stay"))
    return {"speed": mean(numbers(rows, "response_time")), "cost": switch - stay}


def retake(rows):
    return {"accuracy": mean(numbers(rows, "correct", run_id=rows[0]["run_id"]))}


BY_HAND = {
    "Accuracy from keys": accuracy_from_keys,
    "Trials after an error": trials_after_an_error,
    "d\u2032 with the log-linear correction": d_prime,
    "An IAT D score": iat,
    "A difference of differences in a mixed design": mixed_design,
    "A reversed scale": reversed_scale,
    "Change from baseline": change_from_baseline,
    "A Prolific export joined to task files": prolific,
    "BIDS runs": bids,
    "A retake": retake,
}
