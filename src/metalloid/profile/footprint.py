"""What a kernel asks of a GPU's core."""

from metalloid.driver.specialisation import Specialisation
from metalloid.ir.program import Program
from metalloid.profile.jobs import MeasureFootprint
from metalloid.profile.plan import Footprint
from metalloid.targets.occupancy import Demand


def footprint_of(code: Specialisation) -> Footprint:
    return code.compile(MeasureFootprint())


def demand_of(program: Program, footprint: Footprint, dynamic_bytes: int = 0) -> Demand:
    signature = program.signature
    x, y, z = signature.required_threads or (signature.max_total_threads or 0, 1, 1)
    threadgroup_bytes = program.traits.static_threadgroup_bytes + dynamic_bytes
    return Demand(footprint.register_bytes, footprint.thread_bytes, threadgroup_bytes, x * y * z or None)
