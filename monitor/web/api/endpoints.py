"""The HTTP API."""

from typing import Any

from flask import Response, request
from werkzeug.exceptions import ServiceUnavailable, UnsupportedMediaType

from monitor.calculator import answers, functions
from monitor.errors import BadArgument
from monitor.intake.read.batch_data import BatchData
from monitor.intake.uploads import UNNAMED, Upload
from monitor.notation.values import spelt
from monitor.planning import plans
from monitor.protocol import Protocol
from monitor.protocol.reading import protocol_from_bytes, protocol_from_mapping
from monitor.results import (
    BlindStatus,
    CalculatedEvidence,
    CombinedEvidence,
    Erased,
    ErasurePreview,
    Forecast,
    InterimReport,
    Json,
    Landmarks,
    Plan,
    Receipt,
    Status,
)
from monitor.services.experiments import choices, corrections, erasure, erasure_preview, lifecycle, withdrawals
from monitor.services.operations import health
from monitor.services.pipeline import batches
from monitor.services.reading import displays, interim_reports
from monitor.services.reading.error_rates import MOST_DRAWS_ONLINE
from monitor.services.reading.overview import overview
from monitor.services.reading.view import open_view
from monitor.services.record import verification
from monitor.services.record.integrity import Mismatch
from monitor.stats import elicitation
from monitor.web import downloads, slow
from monitor.web.api import messages, openapi
from monitor.web.api.openapi import operation, query
from monitor.web.guards import asker, context, public, takes_files

routes = openapi.routes
_ONE = "/api/v1/experiments/<name>"
_DONE = messages.Done(notes=[])
_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}}
_BATCH_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": {"type": ["array", "object"], "items": {"type": "object"}}},
        "text/csv": {"schema": {"type": "string"}},
        "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": _FILES, "reason": {"type": "string"}}}
        },
    },
}
_BATCH_QUERY = [
    query("reason", {"type": "string"}, "Why counted values change, if any do."),
    query("set", {"type": "array", "items": {"type": "string"}}, "COLUMN=VALUE, added to every row."),
    query("filename", {"type": "string"}, "The name of a body that is not multipart."),
    query("dry_run", {"type": "boolean"}, "Give the receipt, and store nothing."),
    query("unattended", {"type": "boolean"}, "No person will read a refusal, so it is alerted."),
]
_LONGEST_PLAN = 30  # seconds, since the request waits for it


@operation("GET", "/healthz")
@public
def healthz() -> messages.Health:
    """Whether the web process answers."""
    return messages.Health(status="ok")


@operation("GET", "/readyz")
@public
def readyz() -> messages.Health:
    """Whether the database answers and a scheduler is running."""
    if not health.scheduler_runs(context()):
        raise ServiceUnavailable("No scheduler has run in the last minute.")
    return messages.Health(status="ready")


@routes.get("/openapi.json")
@routes.get("/api/v1/openapi.json")
@public
def specification() -> Json:
    return openapi.document()


@operation("GET", "/api/v1/experiments")
def list_experiments() -> messages.Experiments:
    """The experiment that the token opens, without its trajectories."""
    return messages.Experiments(experiments=[status for _, status in overview(*asker())])


@operation("GET", _ONE)
def status(name: str) -> Status | BlindStatus:
    """Whether to stop, and the evidence."""
    with open_view(*asker(), name) as view:
        return view.status()


@operation("POST", f"{_ONE}/batches", requestBody=_BATCH_BODY, parameters=_BATCH_QUERY)
@takes_files
def send_batch(name: str) -> Receipt:
    """Send one batch. It is stored whole or not at all, and sending it twice changes nothing."""
    unknown = request.args.keys() - {parameter["name"] for parameter in _BATCH_QUERY}
    if unknown:
        # A misspelt dry_run must not store the batch.
        raise BadArgument(min(unknown)[:80], "there is no such parameter.")
    reason = request.args.get("reason")
    if request.mimetype == "multipart/form-data":
        uploads = _attached_files()
        reason = request.form.get("reason", reason)
    else:
        uploads = [Upload(request.args.get("filename") or UNNAMED, request.get_data(cache=False))]
    return batches.ingest(
        *asker(),
        name,
        BatchData(uploads),
        reason=reason,
        constants=_constants(),
        dry_run=_flag("dry_run"),
        unattended=_flag("unattended"),
    )


def _attached_files() -> list[Upload]:
    uploads = []
    for field, file in request.files.items(multi=True):
        uploads.append(Upload(file.filename or UNNAMED, file.read(), swept_up=field == "folder"))
    if not uploads or request.form.keys() - {"reason"}:
        raise UnsupportedMediaType("Attach one or more files, each with a file name. The only other field is `reason`.")
    return uploads


def _constants() -> dict[str, str]:
    """Read each `set=COLUMN=VALUE` of the query."""
    constants = {}
    for pair in request.args.getlist("set"):
        column, _, value = pair.partition("=")
        constants[column] = value
    return constants


@operation(
    "GET",
    f"{_ONE}/events",
    parameters=[query("before", {"type": "integer", "minimum": 1}, "Only events with a lower number.")],
)
def events(name: str) -> messages.Events:
    """The audit trail, newest first, 100 events at a time."""
    before = request.args.get("before", type=int)
    if "before" in request.args and (before is None or before < 1):
        raise BadArgument("before", "must be an event's number.")
    with open_view(*asker(), name) as view:
        trail = [event.as_json() for event in view.trail(before=before)]
        return messages.Events(head=view.head, events=trail)


@operation("GET", f"{_ONE}/landmarks", parameters=[query("head", {"type": "string"}, "An earlier chain head.")])
def landmarks(name: str) -> Landmarks:
    """The chain's head, the protocol's fingerprint, and whether the trail holds an earlier head."""
    with open_view(*asker(), name) as view:
        return view.landmarks(request.args.get("head", ""))


@operation("GET", f"{_ONE}/protocol")
def protocol(name: str) -> messages.ProtocolInForce:
    """The protocol in force, and its fingerprint."""
    with open_view(*asker(), name) as view:
        return messages.ProtocolInForce(protocol=view.protocol.as_dict(), fingerprint=view.protocol.fingerprint)


@operation("PUT", f"{_ONE}/protocol")
def amend(name: str, body: messages.Amendment) -> messages.Done:
    """Replace the protocol; once there are data, with a reason."""
    notes = lifecycle.amend(*asker(), name, _sent_protocol(body.protocol), body.reason, based_on=body.based_on)
    return messages.Done(notes=notes)


@operation("GET", f"{_ONE}/forecast")
@slow.route
def forecast(name: str) -> Forecast:
    """The chance of each ending, and the number of observations still needed."""
    with open_view(*asker(), name) as view:
        return displays.forecast(view)


@operation("GET", f"{_ONE}/export", "application/zip")
@slow.route
def export(name: str) -> Response:
    """The bundle for a repository or a reviewer."""
    return downloads.bundle(name)


@operation("GET", f"{_ONE}/report", "text/html")
@slow.route
def report(name: str) -> Response:
    """The report, as one self-contained page."""
    return downloads.report(name)


@operation("POST", f"{_ONE}/verification")
@slow.route
def verify(name: str, body: messages.Verification) -> messages.Verified:
    """Check the audit trail, and recompute every result."""
    try:
        return messages.Verified(verified=True, message=verification.verify(*asker(), name, body.head).sentence())
    except Mismatch as mismatch:
        return messages.Verified(verified=False, message=str(mismatch))


@operation("POST", f"{_ONE}/corrections")
def correct(name: str, body: messages.Correction) -> messages.Done:
    """Correct values of one observation, or of one of its trials, by hand."""
    cells = {column: spelt(value) for column, value in body.values.items()}
    corrections.correct(*asker(), name, body.id, cells, body.reason, trial=body.trial)
    return _DONE


@operation("POST", f"{_ONE}/exclusions")
def exclude(name: str, body: messages.ExclusionRequest) -> messages.Done:
    """Leave one observation out by hand, or include it again."""
    corrections.set_excluded(*asker(), name, body.id, body.excluded, body.reason)
    return _DONE


@operation("POST", f"{_ONE}/withdrawals")
def withdraw(name: str, body: messages.Withdrawal) -> messages.Done:
    """Take back a batch."""
    return messages.Done(notes=withdrawals.withdraw(*asker(), name, body.batch, body.reason))


@operation("POST", f"{_ONE}/erasures")
def erase(name: str, body: messages.Erasure) -> Erased | ErasurePreview:
    """Destroy a participant's id and values for good; or with `dry_run`, say what that would destroy."""
    if request.args:  # a batch takes dry_run there, and that slip must not erase anyone
        raise BadArgument(min(request.args)[:80], "there is no such parameter. `dry_run` goes in the body.")
    if body.dry_run:
        return erasure_preview.preview(*asker(), name, body.id)
    return erasure.erase(*asker(), name, body.id, body.reason)


@operation("POST", f"{_ONE}/closing")
def close(name: str, body: messages.Reasoned) -> messages.Done:
    """End the experiment with a final analysis."""
    lifecycle.close(*asker(), name, body.reason)
    return _DONE


@operation("POST", f"{_ONE}/reopening")
def reopen(name: str, body: messages.Reasoned) -> messages.Done:
    """Go on after a decision or a closing."""
    lifecycle.reopen(*asker(), name, body.reason)
    return _DONE


@operation("GET", f"{_ONE}/committee", parameters=[query("pooled", {"type": "boolean"}, "As the blind get it.")])
@slow.route
def interim_report(name: str) -> InterimReport:
    """The committee's report by group; for the blind, a pooled one."""
    with open_view(*asker(), name) as view:
        return interim_reports.for_the_reader(view, pooled=_flag("pooled"))


@operation("POST", f"{_ONE}/committee/choices")
def choose(name: str, body: messages.Choice) -> messages.Done:
    """Record the committee's choice. It is refused if there is news since the report that was read."""
    return messages.Done(notes=[choices.choose(*asker(), name, body.choice, body.reason, body.report)])


@operation("POST", f"{_ONE}/unblinding")
def unblind(name: str, body: messages.Reasoned) -> messages.Done:
    """Lift blinding for good."""
    lifecycle.unblind(*asker(), name, body.reason)
    return _DONE


def _is_long(body: messages.Calculation) -> bool:
    """Robustness and lists of looks take many integrals."""
    statistics = body.model_dump(include=set(messages.Study.model_fields))
    return body.robustness or any(isinstance(value, list) for value in statistics.values())


@operation("POST", "/api/v1/calculate")
@slow.route_if(_is_long)
def calculate(body: messages.Calculation) -> CalculatedEvidence:
    """A Bayes factor and posterior from summary statistics."""
    arguments = body.model_dump(exclude_none=True, exclude={"interval", "robustness"})
    evidence = functions.calculate(**arguments)
    robustness = functions.robustness(**arguments) if body.robustness else None
    return answers.of_evidence(evidence, body.interval, robustness)


@operation("POST", "/api/v1/combine")
@slow.route
def combine(body: messages.Combination) -> CombinedEvidence:
    """Several studies' summaries under one shared effect."""
    return answers.of_combination(functions.combine(**body.model_dump(exclude_none=True)))


@operation("POST", "/api/v1/prior")
def prior(body: messages.Judgements) -> messages.Elicited:
    """A prior from plain judgements."""
    return messages.Elicited(prior=elicitation.elicit(**body.model_dump()))


@operation("POST", "/api/v1/plan")
@slow.route
def plan(body: messages.PlanRequest) -> Plan:
    """Simulate a protocol."""
    options = body.model_dump(exclude_none=True, exclude={"protocol"})
    return plans.plan(
        _sent_protocol(body.protocol), **options, most_draws=MOST_DRAWS_ONLINE, most_seconds=_LONGEST_PLAN
    )


def _sent_protocol(sent: dict[str, Any] | str) -> Protocol:
    """In a request, a protocol is a JSON object or the text of a TOML file."""
    if isinstance(sent, str):
        return protocol_from_bytes(sent.encode())
    return protocol_from_mapping(sent)


def _flag(name: str) -> bool:
    given = request.args.get(name, "false").lower()
    if given not in ("true", "1", "false", "0"):
        raise BadArgument(name, "must be true or false.")
    return given in ("true", "1")
