"""Puts the known values of integer arguments in place of their loads."""

from metalloid.analysis.sizes import argument_loads
from metalloid.ir.model import Module, Value, constant
from metalloid.ir.program import KnownBytes
from metalloid.ir.signature import Signature
from metalloid.passes.pin_variables import pin_variables


def fold_arguments(module: Module, signature: Signature, arguments: KnownBytes) -> set[Value]:
    """It takes simplified code, which shows where each load reads, and returns the loads that it replaced."""
    known = {(position, at): byte for position, offset, data in arguments for at, byte in enumerate(data, offset)}
    values: dict[Value, Value] = {}
    for load, position, offset in argument_loads(module.kernel, signature):
        data = [known[position, at] for at in range(offset, offset + load.type.size) if (position, at) in known]
        if len(data) == load.type.size:
            values[load] = constant(load.type, int.from_bytes(data, "little"))
    module.kernel.substitute(values)
    if values:
        pin_variables(module, again=True)
    return {*values}
