"""Explains accesses outside their object or off their alignment, and the wrapped indices that lead to them."""

import math
from collections import defaultdict
from collections.abc import Iterator

from metalloid.backends.outcome import FaultKind
from metalloid.check.engine.state import UNKNOWN_GROUP, Record, RecordType
from metalloid.check.explain.scene import Scene, Thing, counted, line_of
from metalloid.check.finding import Finding
from metalloid.check.probes import Origin
from metalloid.ir.model import to_signed
from metalloid.ir.program import Site
from metalloid.ir.signature import DataType

_Line = tuple[str, int]
_NEARLY_ZERO = 1 << 24
_SYMBOLS = {"mul": "*", "shl": "<<"}


def explain(scene: Scene) -> Iterator[Finding]:
    faults: dict[tuple[_Line, str], list[Record]] = defaultdict(list)
    for record in scene.records(RecordType.FAULTED):
        faults[line_of(scene.site(record.site)), _kind(scene, record)].append(record)
    misaligned = list(_misalignments(scene))
    yield from misaligned
    for (line, kind), records in faults.items():
        if kind == "out-of-bounds":
            yield from _underflow(scene, records)
            yield _overrun(scene, records)
        elif kind == "read-only-write":
            yield _read_only_write(scene, records)
        elif line not in {(each.file, each.line) for each in misaligned}:
            yield _misaligned_on_host(scene, records)
    yield from _subscripts(scene, {line for line, _ in faults})
    yield from _reads_past_bindings(scene)


def _kind(scene: Scene, fault: Record) -> str:
    if fault.detail == FaultKind.MISALIGNED:
        return "misaligned-access"
    offset, size, limit = fault.figures
    is_inside = offset >= 0 and offset + size <= scene.thing(fault.object).size
    return "read-only-write" if fault.detail == FaultKind.WRITE and is_inside and not limit else "out-of-bounds"


def _verb(fault: Record) -> str:
    return "write" if fault.detail == FaultKind.WRITE else "read"


def _overrun(scene: Scene, faults: list[Record]) -> Finding:
    """The components of a vector, and the buffers that one statement overruns together, have one cause."""
    by_object: dict[tuple[int, int], list[Record]] = defaultdict(list)
    for fault in faults:
        by_object[fault.object, fault.detail].append(fault)
    examples = [min(group, key=lambda each: (each.group, each.thread)) for group in by_object.values()]
    first, *rest = sorted(examples, key=lambda each: each.detail != FaultKind.WRITE)
    thing, site = scene.thing(first.object), scene.site(first.site)
    verb = _verb(first)
    if not thing.memory:
        message = (
            f"{verb} through {'a pointer to nothing' if first.object or first.figures[0] >> 32 else 'a null pointer'}"
        )
    elif thing.size == 0:
        message = f"{verb} of {thing}, which is {'empty' if thing.memory == 'threadgroup' else 'null or empty'}"
    else:
        message = f"out-of-bounds {verb} of {thing}"
    return scene.finding(
        "out-of-bounds",
        site,
        message,
        count=max(each.count for each in faults),
        label=_access(scene, first),
        others=[(scene.site(each.site), _access(scene, each)) for each in rest]
        + [(thing.site, f"{thing} is declared here")],
        hint=_cure(scene, first, thing),
    )


def _access(scene: Scene, fault: Record) -> str:
    thing, (offset, size, _), action = (
        scene.thing(fault.object),
        fault.figures,
        f"{scene.culprit(fault)} {_verb(fault)}s",
    )
    if not thing.memory:
        return f"{action} {counted(size, 'byte')} here"
    if thing.element_size and thing.size % thing.element_size == 0:
        element = (offset if offset < 0 else max(offset, thing.size)) // thing.element_size
        return f"{action} element {element} of {thing}, which has {thing.size // thing.element_size}"
    return f"{action} {counted(size, 'byte')} at offset {offset} of {thing}, which has {counted(thing.size, 'byte')}"


def _cure(scene: Scene, fault: Record, thing: Thing) -> str:
    offset, parameter, launch = fault.figures[0], thing.parameter, scene.launch
    if thing.size == 0 and parameter:
        return (
            f"give {thing} a length in threadgroup_memory="
            if thing.memory == "threadgroup"
            else f"bind an array to {thing}"
        )
    if parameter and not thing.element_size:
        return (
            f"a {parameter.data.name} takes {counted(parameter.data.size, 'byte')}: compare its layout with the host's"
        )
    if not thing.element_size or offset < 0:
        return "the index is negative: check what is subtracted from it" if offset < 0 and thing.memory else ""
    if parameter and _is_padded(parameter.data) and thing.size % (thing.element_size * 3 // 4) == 0:
        name = parameter.data.name
        return f"a {name} takes {thing.element_size} bytes: declare {thing} as packed_{name}, or pad the host's rows to four"
    elements, element = thing.size // thing.element_size, offset // thing.element_size
    excess = math.prod(launch.grid) - elements
    if thing.memory in ("device", "constant") and parameter and 0 < excess <= 4 * fault.count:
        grid = scene.extent(launch.grid)
        return (
            f"the grid is {grid} but {thing} has {counted(elements, 'element')}: return early when the thread's position "
            "is outside the data, or dispatch just as many threads as it needs"
        )
    if thing.memory == "threadgroup" and element == fault.thread:
        size = math.prod(launch.threadgroup)
        return f"a threadgroup has {size} threads but {thing} has {counted(elements, 'element')}: enlarge it, or use smaller threadgroups"
    if element == elements:
        return f"the last element is {elements - 1}: look for a bound that is one too high, or for a tail that no test leaves out"
    return ""


def _is_padded(data: DataType) -> bool:
    return data.kind == "vector" and data.count == 3 and data.element is not None and data.size > 3 * data.element.size


def _underflow(scene: Scene, faults: list[Record]) -> Iterator[Finding]:
    for fault in faults:
        thing = scene.thing(fault.object)
        index = fault.figures[0] // (thing.element_size or fault.figures[1])
        if 0 < 2**32 - index <= _NEARLY_ZERO:
            yield scene.finding(
                "index-overflow",
                scene.site(fault.site),
                f"an unsigned index into {thing} goes below zero",
                count=fault.count,
                label=f"in {scene.culprit(fault)}, {index - 2**32} becomes {index}",
                hint="test the value before subtracting from it, or compute the index as an int",
            )
            return


def _read_only_write(scene: Scene, faults: list[Record]) -> Finding:
    first, thing = faults[0], scene.thing(faults[0].object)
    return scene.finding(
        "read-only-write",
        scene.site(first.site),
        f"write to {thing}, which is read-only",
        count=first.count,
        label=f"{scene.culprit(first)} writes {thing.part(first.figures[0])}",
        hint="constant memory cannot be written, whatever the pointer's type" if thing.memory == "constant" else "",
    )


def _misalignments(scene: Scene) -> Iterator[Finding]:
    seen = set()
    for probe, record in sorted(scene.probed("alignment"), key=lambda pair: -pair[0].number):
        number, offset, _ = record.figures
        if (key := (line_of(probe.site), number)) in seen or not (thing := scene.thing(number)).memory:
            continue
        seen.add(key)
        yield scene.finding(
            "misaligned-access",
            probe.site,
            f"misaligned {probe.name} of {thing}",
            count=record.count,
            label=f"{scene.culprit(record)} {probe.name}s at byte {offset}, but the type needs a multiple of {probe.number}",
            hint="use a packed vector type or single components, or round the offset to the type's alignment",
        )


def _misaligned_on_host(scene: Scene, faults: list[Record]) -> Finding:
    first, thing = faults[0], scene.thing(faults[0].object)
    return scene.finding(
        "misaligned-access",
        scene.site(first.site),
        f"atomic operation on {thing}, whose array is misaligned",
        count=first.count,
        label=f"the address is no multiple of {first.figures[1]}, so the operation was skipped",
        hint=f"bind {thing} at an offset that is a multiple of {first.figures[1]}",
    )


def _subscripts(scene: Scene, overrun: set[_Line]) -> Iterator[Finding]:
    for probe, record in scene.probed("subscript", "bad_subscript"):
        if (line := line_of(probe.site)) in overrun:
            continue
        overrun.add(line)
        index, count, _ = record.figures
        whole = "an array" if probe.subject == "subscript" else "a vector or matrix"
        yield scene.finding(
            "out-of-bounds",
            probe.site,
            f"subscript outside {whole}",
            count=record.count,
            label=f"{scene.culprit(record)} uses subscript {index}, but there are only {count} elements",
            notes=[
                "the access stays inside the buffer or variable around it, so it reaches a neighbouring member or row"
            ],
        )


def _reads_past_bindings(scene: Scene) -> Iterator[Finding]:
    records = {
        (line_of(scene.site(each.site)), each.object): each
        for each in scene.records(RecordType.READ_PAST_BINDING)[::-1]
    }
    for record in reversed(records.values()):
        thing = scene.thing(record.object)
        yield scene.finding(
            "out-of-bounds",
            scene.site(record.site),
            f"read past the end of {thing}, inside its allocation",
            severity="warning",
            count=record.count,
            label=f"{scene.culprit(record)} reads at byte {record.figures[0]}, but the Region has {counted(thing.size, 'byte')}",
            notes=["it gets whatever follows, and would leave the buffer if nothing did"],
        )


def wraps(scene: Scene) -> Iterator[tuple[Finding, _Line]]:
    """Each with the line of the access that it misleads."""
    seen = set()
    for probe, record in scene.probed("index"):
        origin, thing = scene.checked.origins[record.other], scene.thing(record.figures[0])
        is_narrow = origin.cause == "narrowing" and origin.name in ("uchar", "ushort")
        # An index that is cut down to just the size of its table is meant to go round.
        if line_of(origin.site) in seen or (is_narrow and thing.size == probe.number << origin.number):
            continue
        seen.add(line_of(origin.site))
        yield _wrap(scene, origin, probe.site, record, thing), line_of(probe.site)


def _wrap(scene: Scene, origin: Origin, access: Site | None, record: Record, thing: Thing) -> Finding:
    (left, right, _), signed = record.origin_figures, not origin.name.startswith("u")

    def as_read(number: int, bits: int = 32) -> int:
        return to_signed(number, bits) if signed else number % (1 << bits)

    label = "this wraps around"
    if record.other_group != UNKNOWN_GROUP and origin.cause == "narrowing":
        label = f"{left} becomes {as_read(left, origin.number)}"
    elif record.other_group != UNKNOWN_GROUP:
        exact = as_read(left) * (as_read(right) if origin.cause == "mul" else 1 << right % 32)
        label = f"{as_read(left)} {_SYMBOLS[origin.cause]} {as_read(right)} is {exact}, which becomes {as_read(exact)}"
    is_outside = not 0 <= (offset := record.figures[1]) < thing.size
    is_small = origin.cause == "narrowing" and origin.number < 32
    return scene.finding(
        "index-overflow",
        origin.site or access,
        f"an index into {thing} does not fit in {origin.name or 'its type'}",
        severity="warning" if origin.name == "uchar" else "error",
        count=record.count,
        label=label,
        others=[
            (
                access,
                f"so {scene.culprit(record)} reaches {thing.part(offset)}" + ", which is out of bounds" * is_outside,
            )
        ],
        hint=f"keep the index in {'an int' if is_small else 'a long or ulong, from the first operand on'}",
    )
