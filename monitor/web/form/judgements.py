"""The part of the protocol form that chooses a prior from plain judgements."""

from monitor.errors import BadArgument
from monitor.stats.elicitation import elicit
from monitor.web.form import hypothesis_fields as fields
from monitor.web.form.protocol_form import chosen_test
from monitor.web.form.sent import Form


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
        section = fields.judgements_of(chosen_test(form, row))
        typed = [f"{row}.{field.key}" for field in section if field.kind == "number"]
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
    if test not in fields.WITH_PRIORS:
        raise BadArgument("test", "This test has no prior that judgements could give.")
    judgements = form.read(fields.judgements_of(test), f"{row}.")
    return elicit(**fields.WITH_PRIORS[test].on_own_scale(judgements, form.text(f"{row}.scale")))
