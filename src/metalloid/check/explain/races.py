"""Explains data races and texture hazards."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from metalloid.check.engine.state import Race, Record, RecordType
from metalloid.check.explain.scene import Scene, Thing, line_of
from metalloid.check.finding import Finding
from metalloid.ir.program import Site

_FLAGS = {"threadgroup": "mem_threadgroup", "texture": "mem_texture"}


def explain(scene: Scene) -> Iterator[Finding]:
    causes: dict[Hashable, list[Record]] = defaultdict(list)
    for record in scene.records(RecordType.RACED, RecordType.RACED_IN_VECTOR, RecordType.READ_OWN_TEXEL):
        causes[frozenset(map(line_of, _sites(scene, record))), _aliases(scene, record.object)].append(record)
    worst = {key: max(records, key=_gravity) for key, records in causes.items()}
    for key, records in causes.items():
        finding = _own_texel if worst[key].type == RecordType.READ_OWN_TEXEL else _race
        yield finding(scene, worst[key], max(each.count for each in records))
    if scene.trace.gave_up:
        message = "the dispatch has too many releases to follow, so its later races went unnoticed"
        yield scene.finding("data-race", None, message, severity="warning", hint="check a smaller dispatch")


def racing_lines(scene: Scene) -> set[tuple[str, int]]:
    """Those of the reads that come before a write with which they race."""
    records = (each for each in scene.records(RecordType.RACED) if not each.detail & Race.EARLIER_WRITES)
    return {line_of(scene.site(each.other)) for each in records}


def _aliases(scene: Scene, number: int) -> tuple[int, ...]:
    """The objects that overlap one, itself included."""
    clusters = (tuple(each.number for each in cluster.members) for cluster in scene.memory.racing)
    return next((numbers for numbers in clusters if number in numbers), (number,))


def _sites(scene: Scene, record: Record) -> tuple[Site | None, Site | None]:
    is_probe = record.type == RecordType.RACED_IN_VECTOR
    return scene.checked.probes[record.site].site if is_probe else scene.site(record.site), scene.site(record.other)


def _is_in_lock_step(record: Record) -> bool:
    is_in_gang = record.detail & (Race.SAME_GANG | Race.SAME_INSTANT) == Race.SAME_GANG
    return bool(is_in_gang and record.type == RecordType.RACED)


def _is_error(record: Record) -> bool:
    return not record.detail & Race.SAME_VALUE and not _is_in_lock_step(record)


def _gravity(record: Record) -> tuple[bool, ...]:
    detail = record.detail
    return (
        _is_error(record),
        record.type == RecordType.RACED,
        not detail & Race.SAME_VALUE,
        not detail & Race.SAME_GROUP,
    )


def _verb(writes: int, is_atomic: int) -> str:
    return ("atomically " if is_atomic else "") + ("writes" if writes else "reads")


def _race(scene: Scene, record: Record, count: int) -> Finding:
    detail, thing, (site, other_site) = record.detail, scene.thing(record.object), _sites(scene, record)
    across_groups = not detail & Race.SAME_GROUP
    later = scene.thread(record.group, record.thread, across_groups)
    earlier = scene.thread(record.other_group, record.other_thread, across_groups)
    verb = _verb(detail & Race.LATER_WRITES, detail & Race.LATER_ATOMIC)
    other_verb = _verb(detail & Race.EARLIER_WRITES, detail & Race.EARLIER_ATOMIC)
    part, is_vector = thing.part(record.figures[0]), record.type == RecordType.RACED_IN_VECTOR
    label = f"{later} {verb} {'a component of ' * is_vector}{part}"
    other = f"{earlier} {other_verb} {'another' if is_vector else 'it'}"
    others = [(other_site, f"{other}, and nothing orders the two")]
    if other_site == site:
        label, others = f"{label}, and {other}", []
    if detail & Race.ACROSS_BARRIER and not is_vector:
        others.append(
            (scene.checked.probes[record.figures[2]].site, f"this barrier does not order {thing.memory} memory")
        )
    is_texture = thing.memory == "texture"
    aliases = [str(scene.thing(number)) for number in _aliases(scene, record.object)]
    note, hint = _advice(scene, record, thing)
    return scene.finding(
        "texture-hazard" if is_texture else "data-race",
        site,
        f"{'texture hazard' if is_texture else 'data race'} on {thing}" + " between threadgroups" * across_groups,
        severity="error" if _is_error(record) else "warning",
        count=count,
        label=label,
        others=others,
        notes=[f"{' and '.join(aliases)} overlap in memory" * (len(aliases) > 1), note],
        hint=hint,
    )


def _advice(scene: Scene, record: Record, thing: Thing) -> tuple[str, str]:
    """Why it is a fault, and its cure."""
    detail, flag = record.detail, f"mem_flags::{_FLAGS.get(thing.memory, 'mem_device')}"
    both_write = detail & Race.EARLIER_WRITES and detail & Race.LATER_WRITES
    if record.type == RecordType.RACED_IN_VECTOR:
        return "writing one component of a vector may rewrite all of it", "use a packed vector or separate scalars"
    if detail & Race.SAME_VALUE:
        return (
            "the value is the same in either order, so this is mostly harmless",
            "let one thread write it, or use an atomic",
        )
    if detail & Race.ACROSS_BARRIER:
        return "", f"give the barrier {flag}"
    if detail & (Race.EARLIER_ATOMIC | Race.LATER_ATOMIC):
        return "an atomic access races with a plain one", "make both atomic, or put a barrier between them"
    if any(probe.subject == "wait" for probe in scene.checked.probes):
        if scene.trace.synchronises:
            return (
                "no release after one access is followed by an acquire before the other",
                f"see that the lock or flag covers both, and that its fences have {flag} and a wide enough scope",
            )
        return (
            "relaxed atomics order no other memory, so a lock or flag made of them does not protect plain data",
            "make the data atomic, or use memory_order_release and memory_order_acquire, or atomic_thread_fence",
        )
    if _is_in_lock_step(record):
        note = "both threads are in one SIMD-group, so this works only while its lanes run in lock step"
        return note, f"put simdgroup_barrier({flag}) between the two"
    if thing.memory == "texture":
        return "", "write the result to another texture"
    if both_write and line_of(scene.site(record.site)) == line_of(scene.site(record.other)):
        return "", "give each thread an element of its own, or use an atomic operation"
    if not detail & Race.SAME_GROUP:
        return (
            "no barrier orders different threadgroups",
            "use two dispatches or a second buffer, or an atomic operation",
        )
    return "", f"put threadgroup_barrier({flag}) between the two"


def _own_texel(scene: Scene, record: Record, count: int) -> Finding:
    thing = scene.thing(record.object)
    return scene.finding(
        "texture-hazard",
        scene.site(record.site),
        f"a thread reads back its own write to {thing} with no fence",
        count=count,
        label=f"{scene.culprit(record)} may get the texel's old value",
        others=[(scene.site(record.other), "it wrote the texel here")],
        hint=f"call {thing.name}.fence() between the write and the read",
    )
