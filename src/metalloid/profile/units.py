"""Numbers as a person reads them."""

from collections.abc import Sequence


def _scaled(number: float, base: int, prefixes: Sequence[str]) -> tuple[str, str]:
    power = 0
    while number >= 999.5 and power < len(prefixes) - 1:
        number, power = number / base, power + 1
    return f"{number:.3g}" if number < 999.5 else f"{number:.0f}", prefixes[power]


def duration(seconds: float) -> str:
    return " ".join(_scaled(seconds * 1e9, 1000, ("ns", "us", "ms", "s")))


def amount(number: float) -> str:
    return "".join(_scaled(number, 1000, ("", "k", "M", "G", "T")))


def size(number: float) -> str:
    return " ".join(_scaled(number, 1024, ("B", "KiB", "MiB", "GiB", "TiB")))


def figure(name: str, value: float | None) -> str:
    """A counter or a modelled figure, in the unit that its name implies."""
    if value is None:
        return "-"
    if name.endswith(("_utilization", "_rate", "_efficiency")):
        return f"{value:.0%}"
    return size(value) if "bytes" in name else duration(value) if "seconds" in name else amount(value)
