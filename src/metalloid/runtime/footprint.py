"""What a kernel asks of a GPU's core, and the limits that the model draws from that."""

from typing import TYPE_CHECKING

from metalloid.ir.program import Program
from metalloid.profile.jobs import MeasureFootprint
from metalloid.profile.plan import Footprint
from metalloid.targets.hardware import hardware_of
from metalloid.targets.occupancy import Demand, Occupancy, occupancy, pipeline_limit

if TYPE_CHECKING:
    from metalloid.check.finding import Finding
    from metalloid.runtime.kernel import Kernel

_DOUBT = 0.9
"""The checker warns only if this share of the estimated registers would still be too many."""


def demand_of(program: Program, footprint: Footprint, dynamic_bytes: int = 0) -> Demand:
    signature = program.signature
    x, y, z = signature.required_threads or (signature.max_total_threads or 0, 1, 1)
    threadgroup_bytes = program.traits.static_threadgroup_bytes + dynamic_bytes
    return Demand(footprint.register_bytes, footprint.thread_bytes, threadgroup_bytes, x * y * z or None)


def _footprint(kernel: "Kernel") -> Footprint:
    specialisation = kernel._specialisation
    return specialisation.compile(MeasureFootprint(specialisation.module.source.fast_math))


def model_occupancy(kernel: "Kernel", threads: int, dynamic_bytes: int) -> Occupancy:
    return occupancy(demand_of(kernel._program, _footprint(kernel), dynamic_bytes), threads, kernel._target)


def model_pipeline_limit(kernel: "Kernel") -> int:
    hardware = hardware_of(kernel._target)
    if not hardware.registers_limit_threadgroups:
        return kernel._geometry.max_threads
    return min(pipeline_limit(demand_of(kernel._program, _footprint(kernel)), hardware), kernel._geometry.max_threads)


def over_pipeline_limit(kernel: "Kernel", threads: int) -> "list[Finding]":
    """A warning, where the target is known to have such a limit and the threadgroup is likely to be over it."""
    from metalloid.check.finding import Finding, Related

    target, hardware = kernel._target, hardware_of(kernel._target)
    if "registers_limit_threadgroups" not in target.figures:
        return []
    if threads <= pipeline_limit(Demand(hardware.max_register_bytes, 0, 0), hardware):
        return []
    footprint = _footprint(kernel)
    demand = demand_of(kernel._program, footprint)
    if threads <= pipeline_limit(demand._replace(register_bytes=int(_DOUBT * demand.register_bytes)), hardware):
        return []
    place, busiest = kernel._program.signature.place, footprint.busiest
    finding = Finding(
        "limit-exceeded",
        "warning",
        place.file,
        place.line,
        place.column,
        f"a threadgroup of {threads} threads is likely to be more than this kernel's pipeline allows",
        related=(Related(busiest.file, busiest.line, busiest.column, "most registers are in use here"),),
        label=f"about {pipeline_limit(demand, hardware)} threads fit on {target.device_name}",
        notes=(
            f"this is a model, by which each thread needs {demand.register_bytes} bytes of registers",
            "Metal drops such a dispatch with no error, and leaves the outputs as they were",
        ),
        hint=f"use smaller threadgroups, or declare [[max_total_threads_per_threadgroup({threads})]] to let it spill",
    )
    return [finding]
