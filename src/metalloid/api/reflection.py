"""What a pipeline says of its kernel's parameters. One that a function constant leaves out is not listed."""

from collections.abc import Iterable

import metalloid
from metalloid.api.constant_values import data_type
from metalloid.api.enums import VALUES
from metalloid.api.objects import Object

_TYPES = {"buffer": "Buffer", "threadgroup": "ThreadgroupMemory", "texture": "Texture", "sampler": "Sampler"}


class Binding(Object):
    def __init__(self, parameter: metalloid.Parameter) -> None:
        self.parameter = parameter
        self.type = VALUES["BindingType"][_TYPES[parameter.role]]

    @property
    def access(self) -> int:
        """As it is declared."""
        declared = self.parameter.type
        if "access::write" in declared:
            return VALUES["BindingAccess"]["WriteOnly"]
        is_writable = declared.startswith(("device ", "threadgroup ")) or "access::read_write" in declared
        return VALUES["BindingAccess"]["ReadWrite" if is_writable else "ReadOnly"]

    @property
    def data_type(self) -> int:
        return data_type("struct" if self.parameter.dtype.fields else self.parameter.element_type)


class Reflection(Object):
    def __init__(self, parameters: Iterable[metalloid.Parameter]) -> None:
        self.bindings = [*map(Binding, parameters)]
