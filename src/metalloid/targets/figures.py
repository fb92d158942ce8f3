"""What can be known of a GPU beside its limits. A core is Apple's core, AMD's compute unit or Intel's subslice."""

from typing import NamedTuple


class Figure(NamedTuple):
    value: float
    source: str
    """In words."""


MEANINGS = {
    "cores": "cores",
    "ghz": "clock, in GHz",
    "alus": "32-bit float lanes in a core",
    "gigabytes_per_second": "peak bandwidth of memory",
    "memory_efficiency": "share of that which a kernel can reach",
    "slc_bytes": "System Level Cache",
    "l2_bytes": "cache that the cores share",
    "l1_bytes": "data cache of a core",
    "line_bytes": "cache line",
    "slc_bytes_per_cycle": "bandwidth of the System Level Cache, for each core",
    "l2_bytes_per_cycle": "bandwidth of the L2 cache, for each core",
    "l1_bytes_per_cycle": "bandwidth between a core's cache and its registers",
    "l1_latency_ns": "wait for the L1 cache or threadgroup memory",
    "l2_latency_ns": "wait for the L2 cache",
    "slc_latency_ns": "wait for the System Level Cache",
    "memory_latency_ns": "wait for memory",
    "register_file_bytes": "registers of a core",
    "max_register_bytes": "registers of a thread, past which they spill",
    "registers_limit_threadgroups": "whether a kernel with many registers gets a lower limit on its threadgroups",
    "max_threads_per_core": "threads that a core can hold",
    "saturating_simd_groups": "SIMD-groups that keep a core's ALUs busy",
    "threadgroup_bytes_per_core": "threadgroup memory of a core",
    "thread_bytes_per_core": "room for the thread memory of a core's threads",
    "banks": "banks of threadgroup memory, each 4 bytes wide",
    "cycles_per_line": "cycles to look up one cache line",
    "cycles_per_bank_pass": "cycles to take one word from each bank",
    "cycles_per_atomic": "cycles between atomic operations on one address",
    "cycles_per_texel": "cycles of a core for one thread's texture operation",
    "serial_share": "share of a core's other work that does not overlap that of its busiest unit",
    "dispatch_us": "time that each dispatch adds on the GPU",
    "round_trip_us": "time to commit a command buffer and wait for it",
    "measured_threads": "threads seen to run at once, for a light kernel",
    "measured_threads_with_4k": "threads seen to run at once, for a kernel with about 4 KB of thread memory",
}

LIMITS = (
    "simd_width",
    "max_threads_per_threadgroup",
    "max_threadgroup_memory_length",
    "threadgroup_memory_alignment",
    "max_buffers",
    "max_threadgroup_buffers",
    "max_textures",
    "max_samplers",
    "nonuniform_threadgroups",
)
