"""The model of time. It knows the hardware and the counts, and nothing of any kernel.

Each unit of a core needs so many cycles for the instructions that it got. A core takes as long as its busiest unit,
and a share of the others'. The dispatch takes that long, unless the caches, memory or one hot address are slower, or
the cores hold too few SIMD-groups to work on while others wait.
"""

import math
from dataclasses import dataclass

import numpy as np

from metalloid.profile.counts import Counts, Layout, Numbers
from metalloid.profile.plan import Space, Use
from metalloid.targets.hardware import Hardware
from metalloid.targets.occupancy import Occupancy

LIMITERS = ("alu", "buffer-read", "buffer-write", "threadgroup", "atomic", "texture", "occupancy")

_WORD = 4
_SHARPNESS = 3
"""The cores and memory overlap well but not wholly: where both need as long, the dispatch takes a quarter longer."""
_UNEVEN = 1.5
"""The busiest core's share against the mean, past which the idle ones are to blame."""


@dataclass(frozen=True)
class Estimate:
    seconds: float
    limiter: str
    limiters: dict[str, float]
    """The seconds that each would need by itself."""
    by_line: Numbers
    """The lines' shares of the time in the kernel."""


def estimate(layout: Layout, counts: Counts, occupancy: Occupancy, hardware: Hardware) -> Estimate:
    cores = hardware.cores
    alu = _alu_cycles(layout, counts, hardware) / cores
    texture = counts.work_threads * layout.weights["texture_ops"] * hardware.cycles_per_texel / cores
    near, far = (each / cores for each in _cache_cycles(layout, counts, occupancy, hardware))
    spills = _spill_cycles(counts, occupancy, hardware) / cores
    is_update = layout.use == Use.UPDATE
    # A pass gives each lane one word, and no more different bytes than the path to the registers carries.
    least = np.maximum(counts.visits * np.ceil(layout.size / _WORD), counts.used_bytes / hardware.l1_bytes_per_cycle)
    passes = np.maximum(counts.passes, least) * layout.in_banks
    banks = passes * (1 + is_update) * hardware.cycles_per_bank_pass / cores
    # Atomic operations on device memory go to the shared cache one thread at a time.
    atomics = counts.threads * (is_update & ~layout.in_banks) * hardware.cycles_per_atomic / cores
    hot = counts.hottest * hardware.cycles_per_atomic

    units = [alu.sum(), texture.sum(), near.sum() + spills.sum(), banks.sum(), atomics.sum()]
    in_core = max(units) + hardware.serial_share * (sum(units) - max(units))
    unevenness = math.ceil(counts.groups / cores) * cores / counts.groups
    waiting = _waiting_cycles(layout, counts, hardware) / _simd_groups_at_once(counts, occupancy, hardware)
    busy = max(in_core, far.sum(), hot.max(initial=0))
    starved = max(waiting, in_core * unevenness * (unevenness > _UNEVEN))
    bounds = (max(waiting, in_core * unevenness), max(far.sum(), hot.max(initial=0)))
    cycles = sum(each**_SHARPNESS for each in bounds) ** (1 / _SHARPNESS)

    memory = max(near, far, key=np.sum)
    is_texel, is_read = layout.space == Space.TEXTURE, layout.use == Use.READ
    is_plain = ~is_texel & (layout.use <= Use.WRITE)
    limiters = {
        "alu": alu.sum(),
        "buffer-read": memory[is_plain & is_read].sum() + spills.sum(),
        "buffer-write": memory[is_plain & ~is_read].sum(),
        "threadgroup": banks[~is_update].sum(),
        "atomic": max(hot.max(initial=0), (atomics + banks + memory)[is_update].sum()),
        "texture": max(texture.sum(), memory[is_texel].sum()),
        "occupancy": starved,
    }
    # Reads and writes share one path, so they count together against the others.
    buffers = limiters["buffer-read"] + limiters["buffer-write"]
    rivals = {name: (buffers if "buffer" in name else each, each) for name, each in limiters.items()}
    limiter = "occupancy" if starved > busy else max(LIMITERS[:-1], key=rivals.__getitem__)

    shares = layout.sum_work(alu + texture + spills) + layout.sum_transfers(memory + banks + np.maximum(atomics, hot))
    second = 1e9 * hardware.ghz
    return Estimate(
        seconds=float(cycles / second + 1e-6 * hardware.dispatch_us),
        limiter=limiter,
        limiters={name: float(each / second) for name, each in limiters.items()},
        by_line=shares * (cycles / second / (shares.sum() or 1)),
    )


def _alu_cycles(layout: Layout, counts: Counts, hardware: Hardware) -> Numbers:
    """For each row of work, on the busier pipe. An instruction for the complex one still takes a turn to issue."""
    simple = counts.work_visits * (layout.simple_cycles + (layout.complex_cycles > 0))
    cycles: Numbers = max(simple, counts.work_visits * layout.complex_cycles, key=np.sum)
    return cycles * (hardware.simd_width / hardware.alus)


def _cache_cycles(layout: Layout, counts: Counts, occupancy: Occupancy, hardware: Hardware) -> tuple[Numbers, Numbers]:
    """A core's cycles for each row of transfers: to its own and the L2 cache, and beyond them."""
    is_private = layout.space == Space.THREAD
    lane_bytes = counts.visits * hardware.simd_width * layout.size * (layout.in_lines | is_private)
    l1 = np.maximum(lane_bytes / hardware.l1_bytes_per_cycle, counts.lines * hardware.cycles_per_line)
    private_bytes = occupancy.thread_memory_bytes * counts.threads_in_group * occupancy.threadgroups_per_core
    overflow = max(1 - hardware.l1_bytes / max(private_bytes, 1), 0)
    l2 = (counts.l2_bytes + lane_bytes * is_private * overflow) / hardware.l2_bytes_per_cycle

    memory_bytes_per_cycle = hardware.gigabytes_per_second * hardware.memory_efficiency / hardware.ghz / hardware.cores
    memory = counts.slc_misses * hardware.line_bytes / memory_bytes_per_cycle
    slc = counts.l2_misses * hardware.line_bytes / hardware.slc_bytes_per_cycle * (hardware.slc_bytes > 0)
    return max(l1, l2, key=np.sum), max(memory, slc, key=np.sum)


def _spill_cycles(counts: Counts, occupancy: Occupancy, hardware: Hardware) -> Numbers:
    """For each row of work. An instruction moves a word as often as one of its values is among the spilled."""
    share = occupancy.spilled_bytes / (occupancy.spilled_bytes + occupancy.register_bytes)
    return counts.work_visits * (share * hardware.simd_width * _WORD / hardware.l1_bytes_per_cycle)


def _waiting_cycles(layout: Layout, counts: Counts, hardware: Hardware) -> float:
    """What all SIMD-groups would take if each ran alone, and waited for every result."""
    pipeline = hardware.saturating_simd_groups * hardware.simd_width / hardware.alus - 1
    arithmetic = counts.work_visits @ (np.maximum(layout.simple_cycles, layout.complex_cycles) + pipeline)
    levels = (hardware.l1_latency_ns, hardware.l2_latency_ns, hardware.slc_latency_ns, hardware.memory_latency_ns)
    misses = (counts.l1_misses, counts.l2_misses, counts.slc_misses)
    # A load waits for its slowest line.
    waits = counts.visits * levels[0]
    for missed, nearer, farther in zip(misses, levels, levels[1:], strict=False):
        waits = waits + np.minimum(missed, counts.visits) * (farther - nearer)
    return float(arithmetic + waits @ layout.stalls * hardware.ghz)


def _simd_groups_at_once(counts: Counts, occupancy: Occupancy, hardware: Hardware) -> float:
    groups = min(counts.groups, max(occupancy.threadgroups_per_core, 1) * hardware.cores)
    return groups * math.ceil(counts.threads_in_group / hardware.simd_width)
