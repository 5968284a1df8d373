"""Files that both the pages and the API hand out."""

from flask import Response

from monitor.services.reading import reports
from monitor.services.record import bundles
from monitor.web.guards import asker


def attachment(content: bytes | str, filename: str, mimetype: str) -> Response:
    response = Response(content, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=filename)
    return response


def bundle(name: str) -> Response:
    return attachment(bundles.export(*asker(), name)[0], f"{name}.zip", "application/zip")


def report(name: str) -> Response:
    return attachment(reports.report(*asker(), name), f"{name}-report.html", "text/html")
