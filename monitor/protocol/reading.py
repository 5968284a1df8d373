"""From TOML or a mapping to a `Protocol`, with every fault named by its key."""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from monitor.errors import BadArgument, Refusal, TooLarge, suggest
from monitor.protocol.model import Protocol

MOST_BYTES = 200_000

GivenProtocol = Protocol | Mapping[str, Any] | bytes | str | os.PathLike[str]
"""What a user may give as a protocol: most often the path of a TOML file, or a mapping with the same keys."""


class ProtocolRefused(Refusal):
    def __init__(self, faults: dict[str, str]) -> None:
        lines = [f"{key}: {complaint}" if key else complaint for key, complaint in faults.items()]
        super().__init__("The protocol cannot be used.\n" + "\n".join(f"- {line}" for line in lines[:20]))
        self.faults = faults
        """By key, such as `hypotheses.1.prior`."""


def read_protocol(given: GivenProtocol) -> Protocol:
    """Work out what a user gave `monitor.analyze` or `monitor.plan`. Text of one line is taken for a path.

    Only those public functions guess like this. Everything else calls the reader that it means, so that text from
    the network is never opened as a file.
    """
    if isinstance(given, Protocol):
        return given
    if isinstance(given, bytes):
        return protocol_from_bytes(given)
    if isinstance(given, str) and "\n" in given:
        return protocol_from_toml(given)
    if isinstance(given, str | os.PathLike):
        return protocol_from_file(Path(given))
    return protocol_from_mapping(given)


def protocol_from_file(path: Path) -> Protocol:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise Refusal(f"Cannot read the protocol {path}: {error.strerror}.") from None
    return protocol_from_bytes(content)


def protocol_from_bytes(content: bytes) -> Protocol:
    """Read the content of a TOML file, which Notepad may have begun with a byte order mark."""
    _require_small(len(content))
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ProtocolRefused({"": "It is not UTF-8 text. Save it again with that encoding."}) from None
    return protocol_from_toml(text)


def protocol_from_toml(text: str) -> Protocol:
    _require_small(len(text))
    with _faults_named():
        return Protocol.model_validate(tomllib.loads(text))


def protocol_from_mapping(settings: Mapping[str, Any]) -> Protocol:
    with _faults_named():
        _require_small(len(json.dumps(settings, default=str)))
        return Protocol.model_validate(dict(settings))


def _require_small(size: int) -> None:
    if size > MOST_BYTES:
        raise TooLarge(f"A protocol may hold at most {MOST_BYTES:,} bytes.")


@contextmanager
def _faults_named() -> Iterator[None]:
    """Turn the errors of the TOML parser and of pydantic into refusals that a researcher can act on."""
    try:
        yield
    except tomllib.TOMLDecodeError as error:
        raise ProtocolRefused({"": f"It is not valid TOML: {error}."}) from None
    except RecursionError:
        raise TooLarge("The protocol is nested too deeply.") from None
    except ValidationError as error:
        raise ProtocolRefused(dict(map(_describe, error.errors()))) from None


def _describe(error: ErrorDetails) -> tuple[str, str]:
    """Give the key at fault, and what is wrong with it."""
    path = _path_as_written(error)
    context = error.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, BadArgument):
        path.append(cause.argument)
        complaint = cause.complaint
    elif error["type"] == "union_tag_invalid":
        path.append("test")
        tests = context["expected_tags"].replace("'", "")
        hint = suggest(context["tag"], tests.split(", ")) or f" Use one of: {tests}."
        complaint = f"there is no test {context['tag']!r}.{hint}"
    elif error["type"] == "union_tag_not_found":
        path.append("test")
        complaint = "is required."
    elif error["type"] == "missing":
        complaint = "is required."
    else:
        complaint = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return ".".join(path), complaint


def _path_as_written(error: ErrorDetails) -> list[str]:
    """Count lists from 1, and leave out the steps that pydantic adds to the keys that the author wrote."""
    path = [str(part + 1) if isinstance(part, int) else part for part in error["loc"]]
    if path[:1] == ["hypotheses"]:
        del path[2:3]  # the name of the test
    return [part for part in path if "[" not in part and part != "bool"]  # the branches of a union
