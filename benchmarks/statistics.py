"""Trajectories of 1,000 looks beside pingouin, which takes one look a call; and growth to a million looks."""

import numpy as np

from benchmarks.common import best, goal, heading, in_fresh_process, rng, row, spelt
from monitor import calculate

CAUCHY = "cauchy(0, 0.707)"


def run():
    import pingouin

    n, (x, y) = np.arange(4, 1004), rng.normal(0.1, 1, (2, 1003))
    t = {"summary": "t", "t": np.array([x[:i].mean() / x[:i].std(ddof=1) * i**0.5 for i in n]), "n1": n}
    r = {"summary": "correlation", "r": np.array([np.corrcoef(x[:i], y[:i])[0, 1] for i in n]), "n": n}
    t_test, pearson = pingouin.bayesfactor_ttest, pingouin.bayesfactor_pearson
    heading("1,000 looks", "Ours; pingouin", "Ratio", "Goal")
    for name, least, given, peer in [
        ("t", 50, t | {"prior": CAUCHY}, t_test),
        ("t, one-sided", 15, t | {"prior": CAUCHY, "direction": "greater"}, t_test),
        ("t, informed prior", 15, t | {"prior": "t(0.35, 0.102, 3)", "direction": "greater"}, t_test),
        ("t, with the posterior", 5, t | {"prior": CAUCHY}, t_test),
        ("r, JZS", 50, r, lambda r, n: pearson(r, n, method="wetzels")),
        ("r, beta", 2, r | {"prior": "beta(1, 1)"}, pearson),
        (
            "r, beta, one-sided",
            50,
            r | {"prior": "beta(1, 1)", "direction": "greater"},
            lambda r, n: pearson(r, n, alternative="greater"),
        ),
    ]:
        wanted = (lambda result: result.posterior.upper) if "posterior" in name else id
        ours = best(lambda given=given, wanted=wanted: wanted(calculate(**given)), 9)
        looks = list(zip(given.get("t", given.get("r")).tolist(), n.tolist(), strict=True))[::5]
        theirs = 5 * best(lambda peer=peer, looks=looks: [peer(*look) for look in looks])
        goal(name, f"{spelt(ours)}; {spelt(theirs)}", theirs / ours, at_least=least)

    hits = (rng.random((2, 1003)) < 0.3).cumsum(axis=1)[:, 3:]
    estimate = {"summary": "estimate", "estimate": t["t"] / n**0.5, "se": n**-0.5, "df": n - 1}
    rates = {"summary": "two-proportions", "successes1": hits[0], "n1": n, "successes2": hits[1], "n2": n}
    print()
    heading("1,000 looks, no peer", "Bayes factors", "With posteriors")
    for given in [
        *(estimate | {"prior": prior} for prior in ("half-normal(0.5)", "cauchy(0, 1)", "uniform(0, 2)")),
        t | {"prior": "bic"},
        t | {"null_interval": [-0.1, 0.1]},
        r | {"prior": "normal(0, 0.3)"},
        {"summary": "proportion", "successes": hits[0], "n": n},
        rates,
        rates | {"prior": "beta(1, 1)", "direction": "less"},
    ]:
        name = ", ".join(str(value) for value in given.values() if not isinstance(value, np.ndarray))
        row(
            name,
            spelt(best(lambda given=given: calculate(**given))),
            spelt(best(lambda given=given: calculate(**given).posterior.upper)),
        )

    print()
    heading("One-sided t with posteriors", "Time", "Peak memory", "Goal")
    for looks in (10**5, 10**6):
        seconds, megabytes = in_fresh_process(
            f"import monitor, numpy as np; n = np.arange(4, {looks} + 4); t ="
            " np.random.default_rng().normal(size=len(n))\nmonitor.calculate('t', t=t, n1=n,"
            " direction='greater').posterior.upper"
        )
        goal(f"{looks:,} looks", spelt(seconds), megabytes, at_most=500, unit=" MB")
