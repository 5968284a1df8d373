"""Plans and forecasts, in figures and in words."""

from monitor.analysis.planning.reach import out_of_reach
from monitor.analysis.results import Json
from monitor.figures import wording
from monitor.figures.style import BLUE, GREEN, GREY, INK, ORANGE, EvidenceAxis, figure, line, markers, titled
from monitor.protocol import Protocol

_LOOKS = {
    "h1": (BLUE, "triangle-up", ""),
    "h0": (ORANGE, "triangle-down", "/"),
    "precise": (GREEN, "square", "x"),
    "mixed": (INK, "cross", "+"),
    "inconclusive": (GREY, "circle", "."),
}


def endings(protocol: Protocol) -> dict[str, str]:
    h1, h0 = wording.sides(protocol.lead.comparison)
    return {
        "h1": f"for {h1}",
        "h0": f"for {h0}",
        "precise": "precise enough",
        "mixed": "with mixed verdicts",
        "inconclusive": "inconclusive",
    }


def percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.0005 or not share else "under 0.1%"


def fan(protocol: Protocol, plan: Json) -> Json:
    studies = [study for study in plan["trajectories"] if study["n"]]
    bounds = protocol.stopping.log_bounds
    axis, traces = (EvidenceAxis.fitting([value for study in studies for value in study["log_bf10"]], bounds), [])
    for ending, words in endings(protocol).items():
        if own := [study for study in studies if study["ending"] == ending]:
            colour, symbol, _ = _LOOKS[ending]
            x = [n for study in own for n in (*study["n"], None)]
            y = [axis.place(value) for study in own for value in (*study["log_bf10"], None)]
            ends = [study["n"][-1] for study in own], [axis.place(study["log_bf10"][-1]) for study in own]
            traces += [
                line(x, y, None, colour, 1, opacity=0.35),
                markers(*ends, f"{percent(plan[ending])} {words}", {"size": 8, "symbol": symbol, "color": colour}),
            ]
    rows = [
        (i, n, value)
        for i, study in enumerate(studies, 1)
        for n, value in zip(study["n"], study["log_bf10"], strict=True)
    ]
    table = {name: [row[i] for row in rows] for i, name in enumerate(("study", "n", "log_bf10"))}
    scenery = axis.scenery(bounds, wording.sides(protocol.lead.comparison))
    return figure(
        traces, titled("Observations (n)", rangemode="tozero"), axis.axis(), table, showlegend=True, **scenery
    )


def sample_sizes(protocol: Protocol, plan: Json) -> Json:
    bins = plan["distribution_n"]
    traces = [
        {
            "type": "bar",
            "x": bins["from"],
            "y": bins[ending],
            "name": words.capitalize(),
            "marker": {
                "color": _LOOKS[ending][0],
                "pattern": {"shape": _LOOKS[ending][2], "fgcolor": "white", "bgcolor": _LOOKS[ending][0]},
            },
        }
        for ending, words in endings(protocol).items()
        if plan[ending]
    ]
    return figure(
        traces,
        titled("n at the end"),
        titled("Share of studies", tickformat=".0%"),
        bins,
        barmode="stack",
        showlegend=True,
    )


def plan_in_words(protocol: Protocol, plan: Json) -> list[str]:
    errors, quantiles = plan["standard_errors"], plan["quantiles_n"]

    def share(key: str) -> str:
        return f"{percent(plan[key])} (± {errors[key] * 100:.1f})"

    lines = [f"Of {plan['runs']:,} simulated studies with {truth(protocol, plan)} (± one simulation error):"]
    lines += [
        f"{share(ending)} end {words}"
        for ending, words in endings(protocol).items()
        if plan[ending] or ending not in ("precise", "mixed")
    ]
    lines.append(f"{share('misleading')} end with misleading evidence")
    lines.append(
        f"n averages {plan['mean_n']:,.1f} (± {errors['mean_n']:.1f}); half end by {quantiles['0.5']:,}, 80% by"
        f" {quantiles['0.8']:,} and 95% by {quantiles['0.95']:,}"
    )
    if (found := plan.get("smallest_max_n")) and found["reason"]:
        lines.append(found["reason"])
    elif found:
        lines.append(f"The smallest max_n that will do is {found['max_n']:,}: {percent(found['chance'])} end correctly")
    if (found := plan.get("smallest_threshold")) and found["threshold"]:
        value, rate = wording.threshold(found["threshold"]), percent(found["misleading"])
        lines.append(f"The mildest {found['bound']} threshold that will do is {value}: {rate} then mislead")
    elif found:
        lines.append("No threshold up to 1,000 keeps misleading evidence that rare")
    return lines


def truth(protocol: Protocol, plan: Json) -> str:
    return f"a true {'rate' if protocol.lead.test == 'proportion' else 'effect'} of {plan['effect']}"


def costs_in_words(protocol: Protocol, costs: Json) -> str:
    (h1, h0), null, effect = wording.sides(protocol.lead.comparison), costs["null"], costs["effect"]
    several = sum(hypothesis.decides for hypothesis in protocol.hypotheses) > 1
    some, each = (" in at least one test", " in all") if several else ("", "")
    if several:
        h1, h0 = "the alternative", "the null"
    text = (
        f"In {null['runs']:,} simulated studies with {'every null true' if several else h0},"
        f" {percent(null['misleading'])} stopped for {h1}{some}, and n averaged {null['mean_n']:,.0f}."
    )
    if effect:
        text += (
            f" With {truth(protocol, effect)}, the smallest that matters, {percent(effect['misleading'])} stopped for"
            f" {h0}{some} and {percent(effect['h1'])} for {h1}{each}, and n averaged {effect['mean_n']:,.0f}."
        )
    return text


def unreachable(protocol: Protocol) -> list[str]:
    notes = []
    for hypothesis, threshold, needed in out_of_reach(protocol):
        each = " per group" if hypothesis.group_count > 1 else ""
        needs = f"it needs at least {needed:,}{each}" if needed else "no sample size is enough"
        notes.append(
            f"For {hypothesis.name!r}, no data can reach {wording.threshold(threshold)} by n ="
            f" {protocol.stopping.last_n:,}: {needs}."
        )
    return notes


def forecast_in_words(protocol: Protocol, forecast: Json) -> str:
    chances = [
        f"{forecast[ending]:.0%} {words}" for ending, words in endings(protocol).items() if forecast[ending] >= 0.005
    ]
    more, size = forecast["quantiles_more"], forecast["batch_size"]
    batches = f" That supposes batches of {size:,}." if protocol.stopping.every == "batch" else ""
    return (
        f"Forecast, not a result: by n = {forecast['by_n']:,}, the chances of each ending are"
        f" {wording.listed(chances)}. It is likely to take about {wording.count(more['0.5'], 'more observation')}, and"
        f" in 9 cases of 10 no more than {more['0.9']:,}.{batches}"
    )
