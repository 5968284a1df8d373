"""A chain head is copied by hand, and a slip must not pass for a forgery."""

import pytest

from monitor.errors import BadArgument
from monitor.services.record.integrity import Mismatch
from tests.support import rows


@pytest.fixture
def head(quick_lab):
    quick_lab.create().send(rows(0, 10))
    noted = quick_lab.verify().head
    quick_lab.send(rows(10, 20))
    return noted


def other(character):
    return "1" if character == "0" else "0"


SLIPS = {
    "a wrong character": lambda head: head[:30] + other(head[30]) + head[31:],
    "a wrong first character": lambda head: head[:2] + other(head[2]) + head[3:],
    "a letter for a digit": lambda head: head[:9] + "O" + head[10:],
    "a dropped character": lambda head: head[:9] + head[10:],
    "a doubled character": lambda head: head[:10] + head[9:],
    "a slip in a shortened head": lambda head: head[:9] + other(head[9]) + head[10:18],
    "another event's number": lambda head: "3" + head[1:],
    "a number past the end": lambda head: "22" + head[1:],
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_mistyped_head_is_called_mistyped(quick_lab, head, slip):
    with pytest.raises(BadArgument, match="event 2, so it was mistyped"):
        quick_lab.verify(SLIPS[slip](head))


def test_another_experiments_head_is_not_called_a_forgery_outright(quick_lab, head):
    quick_lab.create(name="other").send(rows(0, 10))
    with pytest.raises(Mismatch, match="or that head is of another experiment"):
        quick_lab.verify(head)
