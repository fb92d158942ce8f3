"""Checks that a module is well formed, so that a faulty pass is caught where it runs."""

from metalloid.ir.cfg import Graph
from metalloid.ir.model import Block, Function, Instruction, Module
from metalloid.ir.operations import BINARY, TERMINATORS


class MalformedIR(AssertionError):
    pass


def verify(module: Module) -> None:
    for function in module.functions:
        if function.blocks:
            _verify_function(function)


def _verify_function(function: Function) -> None:
    def require(holds: bool, block: Block, rule: str) -> None:
        if not holds:
            raise MalformedIR(f"in block {block.name!r} of {function.name}: {rule}")

    for block in function.blocks:
        ends = [index for index, each in enumerate(block.instructions) if each.op in TERMINATORS]
        require(ends == [len(block.instructions) - 1], block, "a block has one terminator, at its end")
    graph = Graph(function.blocks[0])
    homes = {each: (block, index) for block in graph.order for index, each in enumerate(block.instructions)}
    for user, (block, index) in homes.items():
        if user.op == "phi":
            require(index < len(block.phis), block, "phis come first")
            reachable = {each for each in user.targets if each in graph.rank}
            require(reachable == set(graph.predecessors[block]), block, "a phi has a value for each predecessor")
        if user.op == "phi" or user.op in BINARY:
            require(all(each.type is user.type for each in user.operands), block, f"{user.op} keeps to one type")
        for number, operand in enumerate(user.operands):
            where = user.targets[number] if user.op == "phi" else block
            if isinstance(operand, Instruction) and where in graph.rank:
                require(operand in homes, block, f"the {operand.op} that {user.op} uses is in the function")
                home, home_index = homes[operand]
                in_order = home is not block or user.op == "phi" or home_index < index
                require(graph.dominates(home, where) and in_order, block, f"{operand.op} dominates {user.op}")
