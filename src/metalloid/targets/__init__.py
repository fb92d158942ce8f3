"""The GPUs that a kernel can behave as. The data files hold the figures, and `sources.json` their sources."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from metalloid.errors import Error

DEFAULT_TARGET = "m1"


class Target(NamedTuple):
    name: str
    device_name: str
    """As `MTLDevice.name` gives it."""
    family: str
    simd_width: int
    max_threads_per_threadgroup: int
    max_threadgroup_memory_length: int
    threadgroup_memory_alignment: int
    max_buffers: int
    max_threadgroup_buffers: int
    max_textures: int
    max_samplers: int
    nonuniform_threadgroups: bool


@cache
def all_targets() -> tuple[Target, ...]:
    families = _read("families.json")
    rows = ({**families[gpu["family"]], **gpu} for gpu in _read("gpus.json"))
    return tuple(Target._make(row[field] for field in Target._fields) for row in rows)


def find_target(name: str) -> Target:
    """The target with this short name or device name, however it is capitalised and spaced."""
    wanted = _essence(str(name))
    for target in all_targets():
        if _essence(target.name) == wanted:
            return target
    raise Error(f"there is no target {name!r}: choose from {', '.join(target.name for target in all_targets())}")


def has_feature(target: Target, feature: str) -> bool:
    """`feature` is a key of `features.json`."""
    holders = _read("features.json")[feature]
    generation = int(target.family.removeprefix("Apple")) if target.family.startswith("Apple") else 0
    return generation >= holders["first_apple_family"] or not {target.family, target.name}.isdisjoint(holders["also"])


def _essence(name: str) -> str:
    return "".join(word for word in re.split(r"[-_ ]", name.lower()) if word not in ("apple", "amd", "gpu"))


@cache
def _read(file_name: str) -> Any:
    return json.loads(Path(__file__).with_name(file_name).read_bytes())
