"""Finds where a kernel asks for more than its target has."""

import math
from collections.abc import Iterator

from metalloid.check.dispatch import Verdict, with_sources
from metalloid.check.finding import Finding, finding_at
from metalloid.dispatch.model import Dispatch
from metalloid.driver.producer import Producer
from metalloid.errors import LimitError
from metalloid.ir.program import Site
from metalloid.ir.signature import Place, Signature
from metalloid.profile.footprint import demand_of, footprint_of
from metalloid.targets import all_targets
from metalloid.targets.hardware import hardware_of
from metalloid.targets.occupancy import Demand, pipeline_limit

_DOUBT = 0.9
"""The checker warns only if this share of the estimated registers would still be too many."""
_NAMES = {
    "permute": "shuffles and votes between threads",
    "bfloat": "bfloat",
    "quad_reduction": "quad-group reductions",
    "simd_reduction": "SIMD-group reductions",
    "float_atomics": "atomics on floats",
    "simdgroup_matrix": "simdgroup_matrix",
    "atomics_64": "64-bit atomics",
}


def refusal(error: LimitError, signature: Signature, module: Producer) -> Verdict:
    """What a plain run raises, as a finding."""
    site = Site(Place(*error._line, 0) if error._line else signature.place)
    finding = finding_at("limit-exceeded", site, error._problem, label="the kernel did not run", hint=error._cure)
    return with_sources([finding], signature.name, module.lines)


def missing_features(dispatch: Dispatch) -> Iterator[Finding]:
    """The kernel runs all the same, so that the other checks can."""
    for feature, site in dispatch.program.traits.features:
        if feature not in dispatch.target.features:
            able = [gpu.name for gpu in all_targets() if feature in gpu.features]
            phone, mac = (next(name for name in able if name.startswith(line)) for line in "am")
            yield finding_at(
                "limit-exceeded",
                site or Site(dispatch.program.signature.place),
                f"{dispatch.target.device_name} has no {_NAMES[feature]}",
                label="first used here",
                hint=f"if the kernel is meant for later GPUs, check it for one: the first are '{phone}' and '{mac}'",
            )


def over_pipeline_limit(dispatch: Dispatch) -> Iterator[Finding]:
    """A warning, where the target is known to have such a limit and the threadgroup is likely to be over it."""
    target, hardware, threads = dispatch.target, hardware_of(dispatch.target), math.prod(dispatch.threadgroup)
    if "registers_limit_threadgroups" not in target.figures:
        return
    if threads <= pipeline_limit(Demand(hardware.max_register_bytes, 0, 0), hardware):
        return
    footprint = footprint_of(dispatch.code)
    demand = demand_of(dispatch.program, footprint)
    if threads <= pipeline_limit(demand._replace(register_bytes=int(_DOUBT * demand.register_bytes)), hardware):
        return
    yield finding_at(
        "limit-exceeded",
        Site(dispatch.program.signature.place),
        f"a threadgroup of {threads} threads is likely to be more than this kernel's pipeline allows",
        severity="warning",
        others=[(Site(footprint.busiest), "most registers are in use here")],
        label=f"about {pipeline_limit(demand, hardware)} threads fit on {target.device_name}",
        notes=(
            f"this is a model, by which each thread needs {demand.register_bytes} bytes of registers",
            "Metal drops such a dispatch with no error, and leaves the outputs as they were",
        ),
        hint=f"use smaller threadgroups, or declare [[max_total_threads_per_threadgroup({threads})]] to let it spill",
    )
