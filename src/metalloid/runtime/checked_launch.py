"""Compiles a kernel with its checks, runs one dispatch, and explains what went wrong in it."""

from weakref import WeakKeyDictionary

from metalloid.backends.cpu.jobs import CompileForCpu
from metalloid.backends.cpu.launch import Launcher
from metalloid.backends.cpu.machine import host_machine
from metalloid.backends.cpu.observer import Launch
from metalloid.backends.cpu.variant import Variant, choose_variant
from metalloid.check.dispatch import Dispatch
from metalloid.check.engine.memory_map import MemoryMap
from metalloid.check.engine.run import run_checked
from metalloid.check.explain import explain
from metalloid.check.explain.hazards import History
from metalloid.check.explain.trace_context import TraceContext
from metalloid.check.finding import Finding
from metalloid.check.jobs import CompileChecked
from metalloid.check.probes import CheckedBinary, Watch
from metalloid.driver.compiler import Specialisation

_RACES = {"data-race", "texture-hazard", "deadlock"}
_VALUES = {
    "uninitialized-read",
    "unwritten-output",
    "inactive-lane",
    "division-by-zero",
    "oversized-shift",
    "non-finite",
}

_loaded: WeakKeyDictionary[Specialisation, dict[tuple[Variant, Watch], tuple[CheckedBinary, Launcher]]]
_loaded = WeakKeyDictionary()
_loaded_plain: WeakKeyDictionary[Specialisation, dict[Variant, Launcher]] = WeakKeyDictionary()


def launch_checked(
    specialisation: Specialisation,
    launch: Launch,
    *,
    bound_lengths: list[int],
    whole_references: bool,
    checks: frozenset[str],
    sample: int | None,
    history: History | None,
    owners: object,
) -> tuple[list[Finding], Dispatch]:
    """Its own findings, with the root cause first; and its races with the concurrent dispatches of `history`."""
    program = specialisation.outline
    memory = MemoryMap(
        program, launch.objects, bound_lengths, is_concurrent=history is not None and bool(checks & _RACES)
    )
    variant = choose_variant(program, launch.grid, launch.threadgroup, whole_references=whole_references, observed=True)
    checked, launcher = _load(specialisation, variant, _choose_watch(memory, checks))

    def plain_launcher() -> Launcher:
        plain = choose_variant(program, launch.grid, launch.threadgroup, whole_references=whole_references)
        return _load_plain(specialisation, plain)

    unwritten_before = memory.count_unwritten()
    has_changed = (history or History()).watch_writes(memory)
    trace = run_checked(checked, launcher, plain_launcher, launch, memory, sample)
    context = TraceContext(program, checked, launch, memory, trace, unwritten_before if sample is None else {})
    hazards = history.add(context, specialisation.module.lines, owners, has_changed) if history else Dispatch()
    return explain(context), hazards


def _choose_watch(memory: MemoryMap, checks: frozenset[str]) -> Watch:
    races, values = bool(checks & _RACES), bool(checks & _VALUES)
    observed = {each.number for cluster in memory.racing for each in cluster.members if races}
    observed |= {each.number for each in memory.bound.values() if each.length < each.readable}
    return Watch(
        races=races,
        values=values,
        wraps="index-overflow" in checks,
        observed=tuple(sorted(observed)),
        marked=tuple(memory.marks) if values else (),
        written=tuple(each.number for each in memory.bound.values() if each.may_be_written),
    )


def _load(specialisation: Specialisation, variant: Variant, watch: Watch) -> tuple[CheckedBinary, Launcher]:
    loaded = _loaded.setdefault(specialisation, {})
    if (variant, watch) not in loaded:
        checked = specialisation.compile(CompileChecked(variant, host_machine(), watch))
        loaded[variant, watch] = checked, Launcher(checked.binary)
    return loaded[variant, watch]


def _load_plain(specialisation: Specialisation, variant: Variant) -> Launcher:
    """For the threadgroups outside a sample."""
    loaded = _loaded_plain.setdefault(specialisation, {})
    if variant not in loaded:
        loaded[variant] = Launcher(specialisation.compile(CompileForCpu(variant, host_machine())))
    return loaded[variant]
