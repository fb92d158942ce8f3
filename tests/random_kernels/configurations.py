"""The ways to run a kernel, and which of them suit one."""

import random
from typing import NamedTuple

from tests.random_kernels import rounding
from tests.random_kernels import syntax as s

TARGETS = {32: "m1", 64: "radeon-pro-vega-64"}
GANG_WIDTHS = (4, 8, 16, 32, 64)
MODES = ("saved", "checked", "profiled", "tailored")
"""Those besides "plain". Saved code runs first, before other code for the kernel is in the cache."""


class Configuration(NamedTuple):
    simd_width: int
    gang_width: int | None
    guards: bool
    mode: str = "plain"
    device: str | None = None

    def __str__(self) -> str:
        width = f"gang width {self.gang_width}" if self.gang_width else f"target {TARGETS[self.simd_width]}"
        guards = f"guards {'on' if self.guards else 'off'}"
        return f"{self.device or width}, {guards if self.mode == 'plain' else self.mode}"


def all_configurations(program: s.Program, gpu: str | None = None) -> list[Configuration]:
    sees_width = s.sees_simd_width(program)
    simd_widths = list(TARGETS) if sees_width and not s.has_simd_matrices(program) else [32]
    widths = [(width, None) for width in simd_widths] if sees_width else [(32, width) for width in GANG_WIDTHS]
    guards = [True] if s.needs_guards(program) else [True, False]
    return [
        *(Configuration(width, None, True, mode) for mode in MODES for width in simd_widths),
        *(Configuration(*pair, each) for pair in widths for each in guards),
        *(Configuration(32, None, each, device=gpu) for each in guards if gpu),
        *[Configuration(32, None, True, "tailored", gpu)] * bool(gpu),
    ]


def rotated_configurations(seed: int, program: s.Program, gpu: str | None = None) -> list[Configuration]:
    """Many kernels in one configuration each find more, in the same time, than a few in all.

    On the CPU, a kernel whose results the oracle may not know runs in two modes.
    """
    choose, options = random.Random(f"configuration {seed}").choice, all_configurations(program, gpu)
    turn = seed % 24  # Themes repeat after 13 seeds, so each meets every turn.
    if gpu and turn % 2:
        return [choose([each for each in options if each.device])]
    is_open = may_be_open(program)
    mode = (
        "plain"
        if is_open
        else {0: "checked", 12: "checked", 4: "saved", 10: "profiled", 6: "tailored", 18: "tailored"}.get(turn, "plain")
    )
    chosen = choose([each for each in options if each.mode == mode and not each.device])
    return [Configuration(chosen.simd_width, None, True, choose([*MODES, "checked"])), chosen] if is_open else [chosen]


def may_be_open(program: s.Program) -> bool:
    """Whether it races, or has products that may be fused, or calls functions that are not exact."""
    for item in s.walk((program.functions, program.body)):
        if isinstance(item, s.Binary | s.Builtin) and isinstance(s.innermost(item.type), s.Real):
            name = item.name if isinstance(item, s.Builtin) else item.operator
            if name not in rounding.KNOWN or (name == "*" and program.contraction != "off"):
                return True
    return any(tile.racy for tile in program.tiles)
