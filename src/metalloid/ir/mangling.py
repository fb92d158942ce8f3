"""Recovers a function's name from its symbol."""

import re


def unmangled(symbol: str) -> str:
    """With its namespaces, but for `metal`, and with no types."""
    start = re.match(r"_ZN?[KLH]*", symbol)
    if not start:
        return symbol
    names, rest = list[str](), symbol[start.end() :]
    while (length := re.match(r"L?(\d+)", rest)) and (not names or "N" in start[0]):
        end = length.end() + int(length[1])
        names.append(rest[length.end() : end])
        rest = rest[end:]
    return "::".join(names).removeprefix("metal::") or symbol
