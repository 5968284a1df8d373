import math
import os
import socket
import time

import pytest


def needs(what, found):
    """A bare machine skips the test; CI has everything, so there a lack is a failure."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


def near(expected):
    """The stated tolerance on a log Bayes factor."""
    return pytest.approx(expected, rel=1e-6, abs=1e-6)


def rows(start, stop, mean=1.0):
    """Values with an SD of about 0.7. With the default mean, 20 of them stop the default protocol for an effect."""
    return [{"id": f"p-{i}", "x": round(mean + math.sin(i * i), 3)} for i in range(start, stop)]


def protocol(data=None, stopping=None, top=None, **hypothesis):
    tested = hypothesis if "test" in hypothesis else {"test": "one-sample", "outcome": "x"} | hypothesis
    return {"data": {"id": "id"} | (data or {}), "hypotheses": [tested], "stopping": stopping or {}} | (top or {})


TWO_GROUPS = {"test": "two-sample", "outcome": "x", "group": "arm", "levels": ["drug", "placebo"]}
