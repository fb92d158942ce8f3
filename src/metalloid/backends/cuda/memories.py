"""Sorts a kernel's objects by the memory that they lie in."""

from metalloid.ir.types import THREADGROUP
from metalloid.passes.lower_pointers import Objects


def threadgroup_objects(objects: Objects) -> set[int]:
    parameters = {n for n, each in enumerate(objects.signature.parameters, 1) if each.role == "threadgroup"}
    return parameters | {n for n, each in enumerate(objects.globals, objects.first_global) if each.space == THREADGROUP}


def private_globals(objects: Objects) -> set[int]:
    """Those whose values each thread computes as it starts, and keeps to itself."""
    numbered = enumerate(objects.globals, objects.first_global)
    return {number for number, each in numbered if each.space != THREADGROUP and not each.is_constant}


def constant_parameters(objects: Objects) -> set[int]:
    return {n for n, each in enumerate(objects.signature.parameters, 1) if each.address_space == "constant"}
