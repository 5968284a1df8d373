"""How often an ANOVA with no effect stops for one, under the default rule: python -m benchmarks.anova_null_rates

There is a look after each round of the groups, up to 200 in each. Every cell has an SD of 1, and a participant's cells
correlate at 0.5. On top of that, participants have their own trends over each within factor, which average 0.
"""

import math

from benchmarks.common import heading, row
from monitor import plan
from tests.support import protocol

RUNS = 1000
RUNS_OF_THREE_FACTORS = 300
PER_GROUP = 200
TREND_SDS = (0, 1, 3)
# Factors between, factors within, the term and `random`.
DESIGNS = [
    ({"a": 3}, {}, "a", "slopes"),
    ({"a": 2, "b": 2}, {}, "a:b", "slopes"),
    ({}, {"w": 3}, "w", "slopes"),
    ({}, {"w": 6}, "w", "slopes"),
    ({"a": 2}, {"w": 3}, "a:w", "slopes"),
    *(({}, {"v": 2, "w": 3}, "v", random) for random in ("slopes", "intercepts")),
    *(({"a": 2}, {"v": 2, "w": 3}, "a:v", random) for random in ("slopes", "intercepts")),
]


def rate(between, within, term, random, trend_sd):
    keys = {
        "test": "anova",
        "outcome": "y" + "".join(f"_{{{name}}}" for name in within),
        "between": {name: [f"{name}{i}" for i in range(count)] for name, count in between.items()},
        "within": {name: [f"{name}{i}" for i in range(count)] for name, count in within.items()},
        "term": term,
        "random": random,
    }
    means = dict.fromkeys(next(iter((keys["between"] | keys["within"]).values())), 0)
    groups = math.prod(between.values())
    supposed = {"cell_means": means, "sd": 1, "correlation": 0.5, "trend_sd": trend_sd}
    runs = RUNS if len(between | within) < 3 else RUNS_OF_THREE_FACTORS
    return plan(protocol(**keys), 0, runs=runs, max_n=PER_GROUP * groups, **supposed).h1


def run():
    heading("Between", "Within", "Term", "`random`", *(f"Trend SD {sd}" for sd in TREND_SDS))
    for between, within, term, random in DESIGNS:
        rates = [f"{rate(between, within, term, random, sd):.1%}" for sd in (TREND_SDS if within else TREND_SDS[:1])]
        shapes = [" × ".join(f"{name} ({count})" for name, count in own.items()) for own in (between, within)]
        row(*shapes, term, random if len(within) > 1 else "either", *rates, *[""] * (len(TREND_SDS) - len(rates)))
    print(f"\nA one-sample t test: {plan(protocol(), 0, max_n=PER_GROUP).h1:.1%}")


if __name__ == "__main__":
    run()
