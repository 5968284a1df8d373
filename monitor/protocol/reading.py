"""From TOML or a mapping to a `Protocol`, with every fault named by its key."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from monitor.errors import BadArgument, Refusal, TooLarge, suggest
from monitor.protocol.model import Protocol

MOST_BYTES = 200_000


class ProtocolRefused(Refusal):
    def __init__(self, faults: dict[str, str]) -> None:
        lines = [f"{key}: {complaint}" if key else complaint for key, complaint in faults.items()]
        super().__init__("The protocol cannot be used.\n" + "\n".join(f"- {line}" for line in lines[:20]))
        self.faults = faults
        """By key, such as `hypotheses.1.prior`."""


def read_protocol(given: Protocol | Mapping[str, Any] | bytes | str | os.PathLike[str]) -> Protocol:
    """Takes a protocol, a mapping, TOML (bytes, or text of several lines), or the path of a TOML file."""
    if isinstance(given, Protocol):
        return given
    if isinstance(given, os.PathLike) or (isinstance(given, str) and "\n" not in given):
        try:
            with (path := Path(given)).open("rb") as file:
                given = file.read(MOST_BYTES + 1)
        except OSError as error:
            raise Refusal(f"Cannot read the protocol {path}: {error.strerror}.") from None
    try:
        if len(json.dumps(given, default=str) if isinstance(given, Mapping) else given) > MOST_BYTES:
            raise TooLarge(f"A protocol may hold at most {MOST_BYTES:,} bytes.")
        if isinstance(given, bytes):
            given = given.decode("utf-8-sig")
        return Protocol.model_validate(tomllib.loads(given) if isinstance(given, str) else dict(given))
    except UnicodeDecodeError:
        raise ProtocolRefused({"": "It is not UTF-8 text. Save it again with that encoding."}) from None
    except tomllib.TOMLDecodeError as error:
        raise ProtocolRefused({"": f"It is not valid TOML: {error}."}) from None
    except RecursionError:
        raise TooLarge("The protocol is nested too deeply.") from None
    except ValidationError as error:
        raise ProtocolRefused(dict(map(_describe, error.errors()))) from None


def _describe(error: ErrorDetails) -> tuple[str, str]:
    path = [part + 1 if isinstance(part, int) else part for part in error["loc"]]
    if path[:1] == ["hypotheses"]:
        del path[2:3]  # pydantic adds the name of the test
    path = [part for part in path if "[" not in str(part) and part != "bool"]  # and the branches of a union
    context = error.get("ctx", {})
    complaint = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if isinstance(cause := context.get("error"), BadArgument):
        path, complaint = [*path, cause.argument], cause.complaint
    elif error["type"] == "union_tag_invalid":
        tests = context["expected_tags"].replace("'", "")
        hint = suggest(context["tag"], tests.split(", ")) or f" Use one of: {tests}."
        path, complaint = [*path, "test"], f"there is no test {context['tag']!r}.{hint}"
    elif error["type"] == "union_tag_not_found":
        path, complaint = [*path, "test"], "is required."
    elif error["type"] == "missing":
        complaint = "is required."
    return ".".join(map(str, path)), complaint
