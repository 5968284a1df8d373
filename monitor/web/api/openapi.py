"""One decorator both validates a route's body and puts the route into the OpenAPI document."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any

from flask import Blueprint, request
from pydantic import BaseModel, ValidationError
from pydantic.json_schema import models_json_schema

from monitor import __version__
from monitor.analysis.results import Json
from monitor.errors import BadArgument
from monitor.services.people.access import NAME
from monitor.web.api import messages

routes = Blueprint("api", __name__)
Route = Callable[..., Any]
_NAME_PARAMETER = {
    "name": "name",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "pattern": f"^{NAME.pattern}$"},
}


@dataclass(frozen=True)
class _Operation:
    method: str
    path: str
    route: Route
    body: type[BaseModel] | None
    answer: type[BaseModel] | str
    more: Json


_OPERATIONS: list[_Operation] = []


def operation(
    method: str, path: str, answer: type[BaseModel] | str = messages.Answer, **more: Any
) -> Callable[[Route], Route]:
    """`answer` is a model or a media type. A parameter called `body` gets the request, as its annotation's model."""

    def register(route: Route) -> Route:
        body = inspect.get_annotations(route).get("body")

        @wraps(route)
        def validating(**arguments: Any) -> Any:
            if body:
                arguments["body"] = _parsed(body)
            return route(**arguments)

        _OPERATIONS.append(_Operation(method.lower(), path, route, body, answer, more))
        routes.add_url_rule(path, view_func=validating, methods=[method])
        return validating

    return register


def query(name: str, schema: Json, description: str) -> Json:
    return {"name": name, "in": "query", "schema": schema, "description": description}


@cache
def document() -> Json:
    """Build the OpenAPI document from the operations that have been registered."""
    paths: Json = {}
    for registered in _OPERATIONS:
        path = re.sub(r"<(\w+)>", r"{\1}", registered.path)  # Flask's <name> is OpenAPI's {name}
        parameters = [_NAME_PARAMETER] if "{name}" in path else []
        paths.setdefault(path, {"parameters": parameters})
        paths[path][registered.method] = _described(registered)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Bayes Monitor", "version": __version__},
        "paths": paths,
        "components": {"schemas": _schemas(), "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _described(registered: _Operation) -> Json:
    refusal = {"description": "Refused; `reason` says why.", "content": _content(messages.Refusal)}
    described: Json = {
        "operationId": registered.route.__name__,
        "summary": inspect.getdoc(registered.route),
        "responses": {
            "200": {"description": "Done.", "content": _content(registered.answer)},
            "4XX": refusal,
            "503": refusal,
        },
        "security": [] if hasattr(registered.route, "public") else [{"token": []}],
    }
    if registered.body:
        described["requestBody"] = {"required": True, "content": _content(registered.body)}
    return described | registered.more


def _schemas() -> Json:
    """Give the JSON Schema of every model that a request or an answer uses, by its name."""
    models: set[Any] = {messages.Refusal}
    for registered in _OPERATIONS:
        models.update(kind for kind in (registered.body, registered.answer) if isinstance(kind, type))
    ordered = sorted(models, key=lambda model: model.__name__)
    _, schema = models_json_schema(
        [(model, "validation") for model in ordered], ref_template="#/components/schemas/{model}"
    )
    return schema["$defs"]


def _content(kind: type[BaseModel] | str) -> Json:
    if isinstance(kind, str):
        return {kind: {}}
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{kind.__name__}"}}}


def _parsed(model: type[BaseModel]) -> BaseModel:
    try:
        return model.model_validate_json(request.get_data())
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadArgument(str(fault["loc"][0]) if fault["loc"] else "body", f"{fault['msg']}.") from None
