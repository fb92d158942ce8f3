"""Tells the checker where threads wait, and finds the loops that are certain never to end.

A loop cannot end once the variables that decide its exits repeat themselves. Brent's method notices that with one
saved copy of each.
"""

from metalloid.analysis.waiting import waiting_loops
from metalloid.check.passes.context import Context, as_bits, candidates
from metalloid.check.probes import Action, Probe
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph, Loop, Loops, postorder
from metalloid.ir.model import TRUE, Block, Constant, Instruction, Module, Value, constant
from metalloid.ir.operations import Effect
from metalloid.ir.program import Site
from metalloid.ir.types import I32, I64
from metalloid.passes.canonical_cfg import canonicalise_loops


def detect_hangs(module: Module, context: Context) -> None:
    for function in module.functions:
        canonicalise_loops(function)
    watchers = {loop.header: watcher for _, loop, watcher in waiting_loops(module)}
    for function in module.functions:
        graph = Graph(function.blocks[0])
        for loop in Loops(graph).all:
            (latch,), bottom = loop.latches, Builder(Block())
            if loop.header in watchers:
                entered = Instruction(ops.BALLOT, I64, [TRUE])
                graph.dominator[loop.header].instructions.insert(-1, entered)
                probe = Probe("wait", watchers[loop.header].site, _only_looks(loop, watchers[loop.header]))
                context.event(bottom, Action.WAIT, probe, TRUE, entered)
            elif (state := _deciding_state(loop, graph, context)) is not None:
                repeats = _find_repeat(loop, graph.dominator[loop.header], state, bottom)
                payload = [as_bits(bottom, phi) for phi in state[:1]]
                probe = Probe("loop", _site(loop), state[0].type.bits if state else 0)
                context.event(bottom, Action.NEVER_ENDS, probe, repeats, *payload)
            latch.instructions[-1:-1] = bottom.block.instructions


def _only_looks(loop: Loop, watcher: Instruction) -> bool:
    """Whether it stares at one address, and changes no memory itself as a lock or a queue would."""
    body = {each for block in loop.blocks for each in block.instructions}
    address = postorder(None, lambda each: watcher.operands[:2] if each is None else _inputs(each, body))
    if any(isinstance(each, Instruction) and each in body and each.op in ("phi", ops.ATOMIC) for each in address):
        return False
    accesses = (each for block in loop.blocks for each in block.instructions if each.op in (ops.STORE, ops.ATOMIC))
    return all(each.detail == "load" or "private" in each.flags or "silent" in each.flags for each in accesses)


def _inputs(value: Value, body: set[Instruction]) -> list[Value]:
    return value.operands if isinstance(value, Instruction) and value in body else []


def _site(loop: Loop) -> Site | None:
    branches = [source.terminator for source, _ in loop.exits]
    return next(
        filter(None, (each.site for each in (*branches, loop.latches[0].terminator, *loop.header.instructions))), None
    )


def _deciding_state(loop: Loop, graph: Graph, context: Context) -> list[Instruction] | None:
    """The header's phis from which the exits follow. None if more decides them, or if they would take too long."""
    body = {each: block for block in loop.blocks for each in block.instructions}
    is_quiet = not any(each.op.effect is Effect.ORDERS or each.op == ops.STORE for each in body)
    exiting = {source for source, _ in loop.exits}
    all_conditions = [condition for block in loop.blocks for condition in block.terminator.operands]
    is_conditional = not all(graph.dominates(source, loop.latches[0]) for source in exiting)
    unvisited = (
        all_conditions if is_conditional else [each for source in exiting for each in source.terminator.operands]
    )
    unvisited, seen = list(unvisited), set[Value]()
    while unvisited:
        value = unvisited.pop()
        if value in seen or not isinstance(value, Instruction) or value not in body:
            continue
        seen.add(value)
        if value.op == "phi" and body[value] is loop.header:
            if _counts(value, value.incoming(loop.latches[0])):
                return None
        elif value.op == "phi":
            unvisited += all_conditions
        elif value.op == ops.LOAD:
            if not (is_quiet or _is_unchanging(value, context)):
                return None
        elif not value.op.is_pure and value.op != ops.NEVER:
            return None
        unvisited += value.operands
    return [phi for phi in loop.header.phis if phi in seen]


def _counts(phi: Instruction, following: Value) -> bool:
    """Whether it takes billions of steps to repeat."""
    if not isinstance(following, Instruction) or following.op not in ("add", "sub"):
        return False
    return following.left is phi and isinstance(following.right, Constant) and phi.type.bits >= 32


def _is_unchanging(load: Instruction, context: Context) -> bool:
    objects = candidates(load.object)
    changing = {*context.watch.written, *context.watch.observed, *context.threadgroup}
    return objects is not None and all(isinstance(each, int) and each not in changing for each in objects)


def _find_repeat(loop: Loop, before: Block, state: list[Instruction], bottom: Builder) -> Value:
    top, latch = Builder(Block()), loop.latches[0]
    count = top.phi([(before, constant(I32, 0))])
    count.add_incoming(latch, following := bottom.add(count, 1))
    is_due = bottom.compare("eq", bottom.and_(count, following), 0)
    same = []
    for phi in state:
        saved, now = top.phi([(before, phi.incoming(before))]), phi.incoming(latch)
        saved.add_incoming(latch, bottom.select(is_due, now, saved))
        same.append(bottom.compare("eq", as_bits(bottom, now), as_bits(bottom, saved)))
    loop.header.instructions[:0] = top.block.instructions
    return bottom.all(same)
