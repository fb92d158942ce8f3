"""The name that Metal gives to the architecture of a target's GPU."""

import re


def architecture_of(target: str) -> str:
    """Programs read the generation from its digits, and the class of chip from its last letter."""
    if not (chip := re.fullmatch(r"([am])(\d+)-?(\w*)", target)):
        return target
    if chip[1] == "a":
        return f"applegpu_g{int(chip[2]) - 1}p"
    size = {"pro": "s", "max": "s", "ultra": "d"}.get(chip[3], "g")
    return f"applegpu_g{int(chip[2]) + 12}{size}"
