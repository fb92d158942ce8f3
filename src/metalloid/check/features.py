"""Finds what a kernel uses and its target lacks. The kernel runs all the same, so that the other checks can."""

from metalloid.check.finding import Finding, Related
from metalloid.ir.program import Program, Site
from metalloid.targets import Target, all_targets, has_feature

_NAMES = {
    "permute": "shuffles and votes between threads",
    "bfloat": "bfloat",
    "quad_reduction": "quad-group reductions",
    "simd_reduction": "SIMD-group reductions",
    "float_atomics": "atomics on floats",
    "simdgroup_matrix": "simdgroup_matrix",
    "atomics_64": "64-bit atomics",
}


def missing_features(program: Program, target: Target) -> list[Finding]:
    return [
        _finding(feature, site or Site(program.signature.place), target)
        for feature, site in program.traits.features
        if not has_feature(target, feature)
    ]


def _finding(feature: str, site: Site, target: Target) -> Finding:
    phone, mac = (
        next(gpu.name for gpu in all_targets() if gpu.name.startswith(line) and has_feature(gpu, feature))
        for line in "am"
    )
    return Finding(
        "limit-exceeded",
        "error",
        site.place.file,
        site.place.line,
        site.place.column,
        f"{target.device_name} has no {_NAMES[feature]}",
        related=tuple(Related(call.file, call.line, call.column, "called here") for call in site.callers),
        label="first used here",
        hint=f"if the kernel is meant for later GPUs, check it for one: the first are '{phone}' and '{mac}'",
    )
