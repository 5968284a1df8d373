"""The part of the protocol form that chooses a prior from plain judgements."""

import math

from monitor.analysis.results import Json
from monitor.errors import BadArgument
from monitor.stats.elicitation import elicit
from monitor.web.form import protocol_fields as fields
from monitor.web.form.protocol_form import chosen_test
from monitor.web.form.sent import Form

_EFFECTS = ("most_likely", "largest")
_MOST_SDS = 10  # far beyond any effect that needs a study, so a larger number is in other units


def use_as_prior(form: Form, row: str) -> None:
    """Write a hypothesis's judgements into its prior, or put a fault beside the field that stands in the way."""
    try:
        prior = _prior(form, row)
    except BadArgument as error:
        form.refuse(f"{row}.{error.argument}", error.complaint)
        return
    if form.faults:
        return
    form.texts[f"{row}.prior"] = prior
    if prior.startswith("half-normal") and not form.text(f"{row}.direction"):
        form.texts[f"{row}.direction"] = "greater"  # a half-normal is one-sided, and the form must not say "Either"


def refuse_unused(form: Form) -> None:
    """Judgements that were typed and never made the prior would be lost on saving."""
    for row in form.rows("hypotheses"):
        typed = [f"{row}.{field.key}" for field in fields.JUDGEMENTS if field.kind == "number"]
        typed = [name for name in typed if form.text(name)]
        if typed and not _is_the_prior(form, row):
            form.refuse(
                typed[0], 'This is not the prior above. Press "Use these as the prior", or clear the judgements.'
            )


def _is_the_prior(form: Form, row: str) -> bool:
    try:
        return _prior(form, row) == form.text(f"{row}.prior")
    except BadArgument:
        return False


def _prior(form: Form, row: str) -> str:
    test = chosen_test(form, row)
    judgements = form.read(fields.JUDGEMENTS, f"{row}.")
    in_log_odds = judgements.pop("in_log_odds", False)
    if test in fields.SCALED:
        _require_units(form.text(f"{row}.scale"), judgements)
    elif test == "correlation":
        judgements |= {key: _fishers_z(key, judgements[key]) for key in _EFFECTS if key in judgements}
    elif test == "two-proportions" and not in_log_odds:
        raise BadArgument("in_log_odds", "This prior is on the log odds ratio. Give the effect as one, and tick this.")
    elif test == "proportion":
        raise BadArgument("prior", "Judgements cannot give a prior on one rate. Write one like beta(2, 8).")
    return elicit(**judgements)


def _require_units(scale: str, judgements: Json) -> None:
    if not scale:
        raise BadArgument("scale", "Choose the units that your judgements are in, then press the button again.")
    size = max(abs(judgements.get(key, 0)) for key in _EFFECTS)
    if scale == "standardized" and size > _MOST_SDS:
        raise BadArgument("scale", f"An effect of {size:g} SDs is not plausible. Is it in the outcome's own units?")


def _fishers_z(key: str, r: float) -> float:
    """People judge a correlation as r, and a normal prior on one is on Fisher's z."""
    if not -1 < r < 1:
        raise BadArgument(key, "A correlation lies between -1 and 1.")
    return float(f"{math.atanh(r):.4g}")
