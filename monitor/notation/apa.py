"""Test statistics as APA style writes them."""


def statistic(symbol: str, df: float, value: float, *, leading_zero: bool = True) -> str:
    """Write "t(28) = 2.10". A statistic that cannot exceed 1 has no leading zero, as in "r(28) = .35"."""
    degrees = f"{df:.2f}".removesuffix(".00")
    number = f"{value:z,.2f}".replace("-", "−")
    if not leading_zero:
        number = number.replace("0.", ".", 1)
    return f"{symbol}({degrees}) = {number}"
