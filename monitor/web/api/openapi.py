"""One decorator both validates a route's body and puts the route into the OpenAPI document."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any

from flask import Blueprint, request
from pydantic import BaseModel, TypeAdapter, ValidationError

from monitor import __version__
from monitor.errors import BadArgument
from monitor.results import Json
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
    answer: Any
    """The type that the route returns, or a media type if that is not JSON."""
    more: Json


_OPERATIONS: list[_Operation] = []


def operation(method: str, path: str, media_type: str | None = None, **more: Any) -> Callable[[Route], Route]:
    """Register a route. Its annotations are its schema: a parameter called `body` gets the request, as that model.

    `media_type` is for an answer that is not JSON, and `more` goes into the document as it is.
    """

    def register(route: Route) -> Route:
        annotations = inspect.get_annotations(route)
        body = annotations.get("body")
        answer = media_type or annotations["return"]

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
    schemas, definitions = _schemas()
    paths: Json = {}
    for registered in _OPERATIONS:
        path = re.sub(r"<(\w+)>", r"{\1}", registered.path)  # Flask's <name> is OpenAPI's {name}
        parameters = [_NAME_PARAMETER] if "{name}" in path else []
        paths.setdefault(path, {"parameters": parameters})
        paths[path][registered.method] = _described(registered, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Bayes Monitor", "version": __version__},
        "paths": paths,
        "components": {"schemas": definitions, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _described(registered: _Operation, schemas: dict[Any, Json]) -> Json:
    refusal = {"description": "Refused; `reason` says why.", "content": _content(messages.Refusal, schemas)}
    described: Json = {
        "operationId": registered.route.__name__,
        "summary": inspect.getdoc(registered.route),
        "responses": {
            "200": {"description": "Done.", "content": _content(registered.answer, schemas)},
            "4XX": refusal,
            "503": refusal,
        },
        "security": [] if hasattr(registered.route, "public") else [{"token": []}],
    }
    if registered.body:
        described["requestBody"] = {"required": True, "content": _content(registered.body, schemas)}
    return described | registered.more


def _schemas() -> tuple[dict[Any, Json], Json]:
    """Give the JSON Schema of each type that is sent or answered, and the definitions to which those refer."""
    kinds: list[Any] = [messages.Refusal]
    for registered in _OPERATIONS:
        kinds += [registered.body, registered.answer]
    types = [kind for kind in dict.fromkeys(kinds) if kind and not isinstance(kind, str)]
    schemas, shared = TypeAdapter.json_schemas(
        [(kind, "validation", TypeAdapter(kind)) for kind in types], ref_template="#/components/schemas/{model}"
    )
    return {kind: schema for (kind, _), schema in schemas.items()}, shared["$defs"]


def _content(kind: Any, schemas: dict[Any, Json]) -> Json:
    if isinstance(kind, str):
        return {kind: {}}
    return {"application/json": {"schema": schemas[kind]}}


def _parsed(model: type[BaseModel]) -> BaseModel:
    try:
        return model.model_validate_json(request.get_data())
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadArgument(str(fault["loc"][0]) if fault["loc"] else "body", f"{fault['msg']}.") from None
