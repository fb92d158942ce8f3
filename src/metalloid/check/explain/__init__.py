"""Turns the native checker's records into findings: one for each cause, with the likeliest root cause first."""

from collections.abc import Mapping

from metalloid.check.explain import addresses, barriers, races, stops, values
from metalloid.check.explain.scene import Scene
from metalloid.check.finding import Finding

# A fault of one kind often leads to those of the kinds after it.
_ORDER = (
    *("divergent-barrier", "division-by-zero", "inactive-lane", "index-overflow", "out-of-bounds", "misaligned-access"),
    *("read-only-write", "data-race", "texture-hazard", "uninitialized-read", "oversized-shift", "undefined-behavior"),
    *("non-finite", "assertion", "stack-overflow", "deadlock", "unwritten-output"),
)
_MISLED = ("out-of-bounds", "data-race")
"""What a wrapped index causes where it is used."""


def explain(scene: Scene, unwritten_before: Mapping[int, int]) -> list[Finding]:
    if not (scene.trace.records or scene.trace.stop or scene.trace.gave_up or unwritten_before):
        return []
    findings = [
        *barriers.explain(scene),
        *addresses.explain(scene),
        *races.explain(scene),
        *values.explain(scene),
        *stops.explain(scene),
    ]
    for wrap, line in addresses.wraps(scene):
        if wrap.severity == "error":
            findings = [each for each in findings if each.kind not in _MISLED or (each.file, each.line) != line]
        findings.append(wrap)
    if not scene.trace.stop:
        findings += values.unwritten_outputs(scene, unwritten_before)
    steering = values.steering_lines(scene)

    def rank(finding: Finding) -> tuple[bool, bool, int]:
        is_steering = finding.kind == "uninitialized-read" and (finding.file, finding.line) in steering
        return finding.severity != "error", not is_steering, _ORDER.index(finding.kind)

    return sorted(findings, key=rank)
