"""The data page: adding data, seeing them, and changing them by hand."""

from dataclasses import replace

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from monitor.errors import BadArgument, Refusal
from monitor.intake.observe.explanations import FATES
from monitor.intake.problems import BatchRefused
from monitor.intake.read.batch_data import BatchData
from monitor.intake.uploads import UNNAMED, Upload
from monitor.services.experiments import corrections, erasure, erasure_preview, withdrawals
from monitor.services.pipeline import batches
from monitor.services.reading import displays, participants
from monitor.services.reading.view import is_excluded, is_incomplete_or_held, open_view
from monitor.web.guards import asker, takes_files
from monitor.web.pages.management import done

routes = Blueprint("data", __name__, url_prefix="/experiments/<name>")
_FILTERS = {"excluded": is_excluded, "incomplete": is_incomplete_or_held}
_TRIALS_PER_PAGE = 100


@routes.get("/data")
def page(name: str) -> str:
    start = (_number_in_query("event"), _number_in_query("position"))
    with open_view(*asker(), name) as view:
        status = view.status(trajectories=False)
        if view.blind:
            return render_template("data.html", view=view, status=status)
        if is_wanted := _FILTERS.get(request.args.get("only", "")):
            observations, following = view.observations_that(is_wanted, start)
        else:
            observations, following = view.observations(start, id_=request.args.get("id", "").strip())
        figures = displays.data_figures(view)
        return render_template(
            "data.html",
            view=view,
            status=status,
            observations=observations,
            following=following,
            figures=figures,
            plotted=displays.PLOTTED_OBSERVATIONS,
        )


@routes.get("/data/participant")
def participant(name: str) -> str:
    """An id may hold any character, so it goes in the query."""
    with open_view(*asker(), name) as view:
        one = participants.participant(view, request.args.get("id", ""))
        first = max(min(_number_in_query("trial"), one.explanation.size), 1)
        trials = list(one.explanation.trials(first, _TRIALS_PER_PAGE))
        return render_template(
            "participant.html", view=view, one=one, trials=trials, fates=FATES, per_page=_TRIALS_PER_PAGE
        )


def _number_in_query(key: str) -> int:
    """Keep the number within what an integer column of the database can be compared with."""
    return min(max(request.args.get(key, 0, int), 0), 2**31 - 1)


@routes.post("/data")
@takes_files
def add(name: str) -> ResponseReturnValue:
    data = _data_to_add()
    reason = request.form.get("reason", "").strip() or None
    confirmed = request.form.get("step") == "confirm"
    try:
        receipt = batches.ingest(*asker(), name, data, reason=reason, dry_run=not confirmed)
    except BatchRefused as refusal:
        return render_template("receipt.html", refusal=refusal, receipt=None), 422
    return render_template("receipt.html", refusal=None, receipt=receipt, reason=reason)


def _data_to_add() -> BatchData:
    """The page has three ways to add data: typing one observation, pasting rows, and choosing files."""
    form = request.form
    if form.get("way") == "type":
        row = {key.removeprefix("cell."): text for key, text in form.items() if key.startswith("cell.")}
        return replace(BatchData.from_rows([row]), is_typed=True)
    if form.get("way") == "paste":
        pasted = form.get("pasted", "")
        uploads = [Upload(UNNAMED, pasted.encode() + b"\n")] if pasted.strip() else []
    else:
        uploads = [Upload(file.filename, file.read()) for file in request.files.getlist("files") if file.filename]
    if not uploads:
        raise Refusal("There is nothing to add yet. Choose a file, paste some rows, or type an observation.")
    return BatchData(uploads)


@routes.post("/corrections")
def correct(name: str) -> str:
    form = request.form
    trial = form.get("trial", type=int)
    if trial is None and "trial" in form:
        raise BadArgument("trial", "give the trial's number, as in the first column of the table.")
    corrections.correct(
        *asker(), name, form["id"].strip(), {form["column"]: form["value"]}, form["reason"], trial=trial
    )
    return done("Corrected. Later files that still have the old value will not undo this.")


@routes.post("/exclusions")
def exclude(name: str) -> str:
    excluded = request.form.get("step") != "undo"
    corrections.set_excluded(*asker(), name, request.form["id"].strip(), excluded, request.form["reason"])
    return done("Excluded." if excluded else "Included again.")


@routes.post("/withdrawals")
def withdraw(name: str) -> str:
    notes = withdrawals.withdraw(*asker(), name, request.form.get("batch", 0, int), request.form["reason"])
    return done(" ".join(["The batch is withdrawn.", *notes]))


@routes.post("/erasures")
def erase(name: str) -> str:
    id_ = request.form["id"].strip()
    # The button that confirms carries the id that was previewed, which may since have been typed over.
    if request.form.get("sure") != id_:
        return render_template("erasure.html", id=id_, notes=erasure_preview.preview(*asker(), name, id_).notes)
    return done(" ".join(erasure.erase(*asker(), name, id_, request.form["reason"]).notes))
