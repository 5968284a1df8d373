"""The form that makes a protocol, or amends one."""

import json
from contextlib import suppress
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from monitor.analysis import advice
from monitor.errors import BadArgument, Forbidden, Refusal
from monitor.intake import starter
from monitor.intake.uploads import Upload
from monitor.protocol import Protocol, ProtocolRefused, read_protocol
from monitor.protocol.reading import MOST_BYTES
from monitor.services import exhibits, experiments
from monitor.services.view import View, open_view
from monitor.stats.elicitation import elicit
from monitor.web import downloads, protocol_fields
from monitor.web.guards import asker, takes_files
from monitor.web.protocol_form import Form, form_of

routes = Blueprint("designer", __name__)
_KEPT = ("name", "reason", "sample")  # fields that are no part of the protocol
_MOST_FIELDS = 5000


@routes.route("/new", methods=["GET", "POST"])
@takes_files
def new() -> ResponseReturnValue:
    return _design(None) if request.method == "POST" else _page(Form({"hypotheses.0.test": "two-sample"}), None)


@routes.route("/experiments/<name>/protocol/edit", methods=["GET", "POST"])
@takes_files
def edit(name: str) -> ResponseReturnValue:
    with open_view(*asker(), name) as view:
        if not view.may_manage:
            raise Forbidden("Only an owner can change the protocol.")
    return _design(view) if request.method == "POST" else _page(form_of(view.protocol.as_dict()), view)


@routes.post("/new/preview")
def preview() -> str:
    """The priors and the error rates, as the form changes."""
    form = _sent_form()
    try:
        protocol = _protocol(form)
    except ProtocolRefused as refusal:
        _place(form, refusal)
        return render_template("preview.html", protocol=None, faults=form.faults)
    return render_template(
        "preview.html", protocol=protocol, costs=exhibits.costs(protocol), notes=advice.on_protocol(protocol)
    )


def _design(view: View | None) -> ResponseReturnValue:
    form = _sent_form()
    action, _, row = request.form.get("action", "").partition(":")
    try:
        match action:
            case "add" | "remove":
                (form.add_row if action == "add" else form.remove_row)(row)
            case "elicit":
                form.texts[f"{row}.prior"] = elicit(**form.judgements(row))
                form.texts[f"{row}.scale"] = form.texts.get(f"{row}.scale") or "standardized"
            case "sample":
                form = _with_sample(form, fresh=view is None)
            case "load":
                file = request.files.get("toml")
                form = _replaced(form, read_protocol(file.read(MOST_BYTES + 1) if file else b"").as_dict())
            case "download":
                return downloads.attachment(_protocol(form).as_toml(), "protocol.toml", "application/toml")
            case "save" if view:
                experiments.amend(*asker(), view.name, _protocol(form), form.texts.get("reason"))
                return redirect(url_for("pages.protocol", name=view.name))
            case "save":
                experiments.create(*asker(), name := form.texts.get("name", "").strip(), _protocol(form))
                return redirect(url_for("data.page", name=name))
    except Refusal as refusal:
        if action in ("sample", "load"):
            form.faults["toml" if action == "load" else "files"] = str(refusal)
        elif isinstance(refusal, BadArgument):
            form.faults[f"{row}.{refusal.argument}".lstrip(".")] = refusal.complaint
        elif isinstance(refusal, ProtocolRefused):
            _place(form, refusal)
        else:
            form.faults["" if view else "name"] = str(refusal)
    return _page(form, view, focus=row), 422 if form.faults else 200


def _sent_form() -> Form:
    if len(request.form) > _MOST_FIELDS or sum(map(len, request.form.values())) > 5 * MOST_BYTES:
        raise Refusal("This form is too large. Write the protocol as a TOML file, and load that.")
    return Form(request.form.to_dict())


def _protocol(form: Form) -> Protocol:
    protocol = read_protocol(form.as_protocol())
    if form.faults:
        raise ProtocolRefused({})
    return protocol


def _place(form: Form, refusal: ProtocolRefused) -> None:
    for key, complaint in refusal.faults.items():
        name = form.field_for(key)
        form.faults.setdefault(name, complaint if name or not key else f"{key}: {complaint}")


def _with_sample(form: Form, *, fresh: bool) -> Form:
    """Only the columns' names and few labels stay with the form; the file itself is not kept."""
    sample = starter.inspect(
        [Upload(file.filename, file.read()) for file in request.files.getlist("files") if file.filename]
    )
    if fresh and not form.texts.get("data.id"):
        guessed = form_of(sample.protocol).texts
        typed = {key: text for key, text in form.texts.items() if text and key != "hypotheses.0.test"}
        form = Form(guessed | typed)
    form.texts["sample"] = json.dumps(
        {"columns": sample.columns[:2000], "levels": dict(list(sample.levels.items())[:300])}
    )
    return form


def _replaced(form: Form, protocol: dict[str, Any]) -> Form:
    return Form(form_of(protocol).texts | {key: form.texts[key] for key in _KEPT if key in form.texts})


def _page(form: Form, view: View | None, focus: str = "") -> str:
    columns: list[str] = []
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        columns = list(map(str, json.loads(form.texts.get("sample", ""))["columns"]))
    return render_template("designer.html", form=form, view=view, fields=protocol_fields, columns=columns, focus=focus)
