"""Priors as users spell them: `normal(0, 0.5)`, `beta(1, 1)`, `jzs`."""

import math
import re
from dataclasses import dataclass

from monitor.errors import BadArgument, suggest
from monitor.stats.arrays import LARGEST

PARAMETERS = {
    "normal": ("mean", "sd"),
    "half-normal": ("sd",),
    "cauchy": ("location", "scale"),
    "t": ("location", "scale", "df"),
    "uniform": ("low", "high"),
    "beta": ("a", "b"),
    "point": ("value",),
    "jzs": (),
    "bic": (),
    "flat": (),
}
# Outside these ranges double precision cannot resolve the density.
_RANGES = {
    "sd": (1 / LARGEST, LARGEST),
    "scale": (1 / LARGEST, LARGEST),
    "df": (0.5, 1e6),
    "a": (1e-3, 1e9),
    "b": (1e-3, 1e9),
}
_ZERO_COMMA_DIGITS = re.compile(r"\(\s*0,(\d+)\s*[,)]")
_WIDEST_PLAUSIBLE = 2  # as the scale of a standardized effect, a log odds ratio or Fisher's z


@dataclass(frozen=True)
class Prior:
    family: str
    parameters: tuple[float, ...] = ()

    def __str__(self) -> str:
        return self.spelt(digits=15)

    def spelt(self, digits: int = 4) -> str:
        inner = ", ".join(f"{value:.{digits}g}" for value in self.parameters)
        return f"{self.family}({inner})" if inner else self.family

    @property
    def centre(self) -> float:
        """The middle of the prior. For a beta it is the mean, and for a half-normal the point of its fold."""
        match self.family, self.parameters:
            case "uniform", (low, high):
                return (low + high) / 2
            case "beta", (a, b):
                return a / (a + b)
            case "normal" | "cauchy" | "t" | "point", (location, *_):
                return location
        return 0.0

    @property
    def scale(self) -> float | None:
        """The number that sets the prior's spread, where there is one. For a beta it is JASP's κ."""
        match self.family, self.parameters:
            case ("normal" | "cauchy" | "t", (_, scale, *_)) | ("half-normal", (scale,)):
                return scale
            case "uniform", (low, high):
                return high - low
            case "beta", (a, b):
                return 2 / (a + b)
            case "jzs", scale:
                return scale[0] if scale else 1.0
        return None

    def rescaled(self, scale: float, origin: float, bounds: tuple[float, float]) -> "Prior":
        """Return the same shape with another spread. A uniform grows from the null value, within bounds."""
        factor = scale / (self.scale or 1)
        match self.family, self.parameters:
            case "uniform", ends:
                fixed = min(max(origin, ends[0]), ends[1])
                low, high = (fixed + (end - fixed) * factor for end in ends)
                return Prior("uniform", (max(low, bounds[0]), min(high, bounds[1])))
            case "beta", shapes:
                return Prior("beta", tuple(shape / factor for shape in shapes))
            case "half-normal" | "jzs", _:
                return Prior(self.family, (scale,))
        return Prior(self.family, (self.parameters[0], scale, *self.parameters[2:]))


def parse_prior(text: object, argument: str = "prior") -> Prior:
    """Read a prior such as "normal(0, 0.5)", or refuse it under the name `argument`."""
    if isinstance(text, Prior):
        return text
    family, numbers = _family_and_numbers(text, argument)
    names = PARAMETERS[family]
    try:
        values = dict(zip(names, map(parse_number, numbers), strict=True))
    except ValueError:
        form = f"{family}({', '.join(names)}), with finite numbers and decimal points" if names else family
        raise BadArgument(argument, f"cannot read {text!r}. Write {form}.") from None
    for name, (least, most) in _RANGES.items():
        if name in values and not least <= values[name] <= most:
            raise BadArgument(argument, f"the {name} of {text!r} must be positive ({least:g} to {most:g}).")
    if family == "uniform" and values["high"] - values["low"] < 1 / LARGEST:
        raise BadArgument(argument, f"the low end of {text!r} must be below its high end.")
    return Prior(family, tuple(values.values()))


def readings_of_comma(text: str) -> tuple[str, str] | None:
    """Spell both meanings of a prior that may hold a decimal comma. It is for effects that have no units.

    >>> readings_of_comma("cauchy(0,707)")
    ('cauchy(0, 0.707)', 'cauchy(0, 707)')
    >>> readings_of_comma("normal(0,1)")
    """
    found = _ZERO_COMMA_DIGITS.search(text)
    if not found:
        return None
    digits = found[1]
    if len(digits) == 1 and int(digits) <= _WIDEST_PLAUSIBLE:
        return None
    start = text[: found.start(1)]
    end = text[found.end(1) :]
    return f"{start} 0.{digits}{end}", f"{start} {int(digits)}{end}"


def _family_and_numbers(text: object, argument: str) -> tuple[str, list[str]]:
    spelt = re.fullmatch(r"([a-z_ -]+)(?:\((.*)\))?", text.strip().lower()) if isinstance(text, str) else None
    if not spelt:
        raise BadArgument(argument, f"{text!r} is not a prior. Write one like 'normal(0, 0.5)'.")
    name, inside = spelt.groups()
    family = re.sub("[_ ]", "-", name.strip())
    if family not in PARAMETERS:
        hint = suggest(family, PARAMETERS) or f" Use one of: {', '.join(PARAMETERS)}."
        raise BadArgument(argument, f"there is no {family!r} prior.{hint}")
    return family, inside.split(",") if inside else []


def parse_number(text: str) -> float:
    """Read a decimal, a fraction such as 1/4, or a root such as √2/2 or sqrt(2)/2."""
    top, slash, bottom = text.partition("/")
    divisor = _decimal_or_root(bottom) if slash else 1.0
    value = _decimal_or_root(top) / divisor if divisor else math.inf
    if math.isnan(value) or abs(value) > LARGEST:
        raise ValueError(f"{text!r} is not a finite number")
    return value


def _decimal_or_root(text: str) -> float:
    root = re.fullmatch(r"√([\d.]+)|sqrt\(([\d.]+)\)", text.strip())
    if root:
        return float(root[1] or root[2]) ** 0.5
    return float(text.replace("−", "-"))
