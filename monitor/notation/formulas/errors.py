"""The error for a formula that cannot be used, which points at the place."""

_CONTEXT = 60  # characters shown on each side of the place


class FormulaError(ValueError):
    """Reads like: to compare, write ==. See the ▶ in: correct ▶= 1"""

    def __init__(self, text: str, at: int, complaint: str) -> None:
        super().__init__(f"{complaint} See the ▶ in: {pointed_at(text, at)}")
        self.at = at
        self.complaint = complaint


def pointed_at(text: str, at: int) -> str:
    """Mark a place in a formula. The mark is within the line, so it stays put on a page and in a terminal."""
    start = max(at - _CONTEXT, 0)
    end = at + _CONTEXT
    before = ("…" if start else "") + text[start:at]
    after = text[at:end] + ("…" if end < len(text) else "")
    return " ".join(f"{before}▶{after}".split())
