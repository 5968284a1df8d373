"""The form that makes a protocol, or amends one."""

import tomllib

from flask import Blueprint, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from monitor.analysis import advice
from monitor.errors import BadArgument, Forbidden, Refusal
from monitor.intake import drafting
from monitor.intake.uploads import Upload
from monitor.protocol import Protocol, ProtocolRefused, changes
from monitor.protocol.reading import MOST_BYTES, protocol_from_bytes
from monitor.results import Json
from monitor.services.experiments import lifecycle
from monitor.services.experiments.staleness import StaleProtocol
from monitor.services.people.access import require_person
from monitor.services.reading.view import View, open_view
from monitor.web import downloads, slow
from monitor.web.form import hypothesis_fields, judgements, protocol_fields
from monitor.web.form.form_filling import form_of
from monitor.web.form.protocol_form import place_faults, protocol_of
from monitor.web.form.sent import Form, Sample
from monitor.web.guards import asker, takes_files
from monitor.web.pages.management import done

routes = Blueprint("designer", __name__)
_KEPT = ("name", "reason", "sample", "based_on")  # fields that are no part of the protocol
_DESIGN_KEYS = {"upper", "lower", "min_n", "max_n"}
_MOST_FIELDS = 5000


@routes.route("/new", methods=["GET", "POST"])
@takes_files
def new() -> ResponseReturnValue:
    require_person(g.actor)  # before the form is filled in, and not only when it is saved
    if request.method == "POST":
        return _design(None)
    return _page(Form({"hypotheses.0.test": hypothesis_fields.FIRST_TEST}), None)


@routes.route("/experiments/<name>/protocol/edit", methods=["GET", "POST"])
@takes_files
def edit(name: str) -> ResponseReturnValue:
    with open_view(*asker(), name) as view:
        if not view.may_manage:
            raise Forbidden("Only an owner can change the protocol.")
    if request.method == "POST":
        return _design(view)
    settings = view.protocol.as_dict()
    if "design" in request.args:  # from the planner. Nothing changes until the form is saved
        settings["stopping"] = settings.get("stopping", {}) | _design_keys(request.args["design"])
    form = form_of(settings)
    form.texts["based_on"] = view.protocol.fingerprint
    return _page(form, view, focus="stopping" if "design" in request.args else "")


def _design_keys(lines: str) -> Json:
    try:
        found = tomllib.loads(lines)
    except (tomllib.TOMLDecodeError, RecursionError):
        found = {}
    if found.keys() != _DESIGN_KEYS or not all(isinstance(value, int | float | str) for value in found.values()):
        raise Refusal("This link does not hold a design. Ask the planner again.")
    return found


@routes.post("/new/preview")
def preview() -> str:
    """The priors and the error rates, as the form changes."""
    form = _sent_form()
    try:
        protocol = protocol_of(form)
    except ProtocolRefused:
        return render_template("preview.html", protocol=None, faults=form.faults)
    return render_template(
        "preview.html", protocol=protocol, rates=slow.error_rates_if_soon(protocol), notes=advice.on_protocol(protocol)
    )


def _design(view: View | None) -> ResponseReturnValue:
    """Do what the button that was pressed asks. Unless that ends the work, show the form again."""
    form = _sent_form()
    action, _, row = request.form.get("action", "").partition(":")
    try:
        if action in ("save", "download"):
            return _finish(form, view, action)
        form = _changed(form, view, action, row)
    except StaleProtocol as stale:
        form = _on_top_of_newer(form, stale)
    except Refusal as refusal:
        _show_refusal(form, refusal, view, action)
    return _page(form, view, focus=row), 422 if form.faults else 200


def _finish(form: Form, view: View | None, action: str) -> ResponseReturnValue:
    """Download or save the protocol. Notes on a saved one get a page of their own, so that they are read."""
    judgements.refuse_unused(form)
    protocol = protocol_of(form)
    if action == "download":
        return downloads.attachment(protocol.as_toml(), "protocol.toml", "application/toml")
    if view:
        based_on = form.text("based_on") or None
        notes = lifecycle.amend(*asker(), view.name, protocol, form.texts.get("reason"), based_on=based_on)
        next_page = url_for("pages.protocol", name=view.name)
    else:
        notes = lifecycle.create(*asker(), form.text("name"), protocol)
        next_page = url_for("data.page", name=form.text("name"))
    if notes:
        return done("The protocol is saved.", link=next_page, notes=notes)
    return redirect(next_page)


def _changed(form: Form, view: View | None, action: str, row: str) -> Form:
    match action:
        case "add":
            form.add_row(row)
        case "remove":
            form.remove_row(row)
        case "elicit":
            judgements.use_as_prior(form, row)
        case "sample":
            return _with_sample(form, fresh=view is None)
        case "load":
            file = request.files.get("toml")
            content = file.read(MOST_BYTES + 1) if file else b""
            return _replaced(form, protocol_from_bytes(content).as_dict())
    return form


def _on_top_of_newer(form: Form, stale: StaleProtocol) -> Form:
    """The form with what was typed laid over the protocol now in force, so that saving it again undoes nothing."""
    if stale.start is None:
        form.refuse("", str(stale))
        return form
    edited = protocol_of(form).as_dict()
    merged = _replaced(form, changes.carry_over(_as_the_form_has_it(stale.start), edited, stale.newer.as_dict()))
    merged.texts["based_on"] = stale.newer.fingerprint
    merged.refuse(
        "",
        f"{stale.what_happened}\nThe form now holds those changes together with yours. Where both changed the same"
        " setting, it holds yours. Check it, and save again.",
    )
    return merged


def _as_the_form_has_it(protocol: Protocol) -> Json:
    """The form spells some settings in a way of its own, such as nested weights, and that is nobody's change."""
    return protocol_of(form_of(protocol.as_dict())).as_dict()


def _sent_form() -> Form:
    if len(request.form) > _MOST_FIELDS or sum(map(len, request.form.values())) > 5 * MOST_BYTES:
        raise Refusal("This form is too large. Write the protocol as a TOML file, and load that.")
    return Form(request.form.to_dict())


def _show_refusal(form: Form, refusal: Refusal, view: View | None, action: str) -> None:
    """Put the refusal beside the field that it is about."""
    if action in ("sample", "load"):
        form.refuse("toml" if action == "load" else "files", str(refusal))
    elif isinstance(refusal, BadArgument):
        form.refuse(refusal.argument, refusal.complaint)
    elif isinstance(refusal, ProtocolRefused):
        place_faults(form, refusal)
    else:
        form.refuse("" if view else "name", str(refusal))


def _with_sample(form: Form, *, fresh: bool) -> Form:
    """Only the columns' names and few labels stay with the form; the file itself is not kept."""
    uploads = [Upload(file.filename, file.read()) for file in request.files.getlist("files") if file.filename]
    draft = drafting.draft_from(uploads)
    if fresh and not form.texts.get("data.id"):
        form = _with_draft(form, draft)
    kept = Sample(columns=draft.columns[:2000], levels=dict(list(draft.levels.items())[:300]))
    form.texts["sample"] = kept.model_dump_json()
    return form


def _with_draft(form: Form, draft: drafting.Draft) -> Form:
    """Fill in the draft's id, and its conditions unless the form has some. All else stays as it was typed."""
    data: Json = {"id": [draft.id] if draft.id else []}
    if not any(text for key, text in form.texts.items() if key.startswith("data.where")):
        data["where"] = draft.where
    drafted = form_of({"data": data, "hypotheses": []}).texts
    return Form(form.texts | {key: text for key, text in drafted.items() if text})


def _replaced(form: Form, protocol: Json) -> Form:
    return Form(form_of(protocol).texts | {key: form.texts[key] for key in _KEPT if key in form.texts})


def _page(form: Form, view: View | None, focus: str = "") -> str:
    return render_template(
        "designer.html",
        form=form,
        view=view,
        fields=protocol_fields,
        hypothesis_fields=hypothesis_fields,
        columns=form.sample.columns,
        focus=focus,
    )
