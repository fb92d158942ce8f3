"""The classes of PyObjC's `Metal`, which are made from the table of signatures by PyObjC's rules."""

import copy
import os
import weakref
from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from metalloid.api.objects import Failure, Object
from metalloid.api.queue import settle
from metalloid.api.signatures import INTERFACES, Interface, Method, Type, interface_of, member_types, read_type
from metalloid.compat.metal import structs
from metalloid.compat.metal.foundation import NSURL, NSArray, NSData, NSDictionary, NSError
from metalloid.compat.metal.objc import registered_outputs
from metalloid.compat.metal.objects import NSObject
from metalloid.compat.metal.pointers import pointed_to, read_address, unsigned, varlist

Convert = Callable[[Any], Any]

_REFLECTION_ARGUMENT = 4


class Proxy(NSObject):
    _interface: ClassVar[Interface]

    def __init__(self, **properties: Any) -> None:
        self._model = self._interface.model()
        self._model.face = weakref.ref(self)
        for name, value in properties.items():
            getattr(self, f"set{name[0].upper()}{name[1:]}_")(value)

    def copy(self) -> Any:
        return proxy_of(copy.copy(self._model))

    def __repr__(self) -> str:
        details = (f" {key} = {value}" for key in ("label", "name") if (value := getattr(self._model, key, None)))
        return f"<{type(self).__name__}: {id(self):#x}>{''.join(details)}"


def proxy_of(model: Any) -> Any:
    if not isinstance(model, Object):
        return model
    if (proxy := model.face and model.face()) is None:
        proxy = object.__new__(CLASSES[interface_of(model).name])
        proxy._model, model.face = model, weakref.ref(proxy)
    return proxy


def _model_of(name: str, value: Any) -> Any:
    """On a Mac, an object of another class mostly crashes the process."""
    if isinstance(value, CLASSES.get(name, Proxy)):
        return value._model
    if name == "id":
        return value
    hint = ": unpack the (result, error) pair first" if isinstance(value, tuple) else ""
    raise TypeError(f"expected {name}, got {type(value).__name__}{hint}")


@cache
def _inward(type_: Type) -> Convert:
    """From PyObjC's value to the model's."""
    if type_.is_optional:
        convert = _inward(type_._replace(is_optional=False))
        return lambda value: None if value is None else convert(value)
    if type_.kind == "struct":
        parts = [*map(_inward, member_types(type_.name))]
        return lambda value: tuple([f(v) for f, v in zip(parts, structs.members(value, len(parts)), strict=True)])
    if type_.kind == "block":
        parts = [*map(outward, type_.arguments)]
        return lambda block: lambda *values: block(*(f(v) for f, v in zip(parts, values, strict=True)))
    conversions: dict[str, Convert] = {
        "integer": unsigned,
        "bool": bool,
        "real": float,
        "string": lambda value: str.__str__(os.fspath(value)),
        "url": os.fspath,
        "data": lambda value: bytes(memoryview(value)),
        "pointer": lambda value: partial(pointed_to, value),
        "list": lambda values: [*map(_inward(type_.arguments[0]), values)],
        "dict": dict,
        "object": partial(_model_of, type_.name),
    }
    return conversions.get(type_.kind, lambda value: value)


@cache
def outward(type_: Type) -> Convert:
    conversions: dict[str, Convert] = {
        "struct": lambda value: structs.CLASSES[type_.name](*value),
        "url": NSURL.fileURLWithPath_,
        "data": NSData,
        "pointer": varlist,
        "list": lambda values: NSArray(map(proxy_of, values)),
        "dict": lambda values: NSDictionary({key: proxy_of(value) for key, value in values.items()}),
        "error": lambda failure: NSError(failure.domain, failure.code, failure.text),
    }
    convert = conversions.get(type_.kind, proxy_of)
    return lambda value: None if value is None else convert(value)


def _filled_words(method: Method, receiver: Proxy) -> tuple[int, ...]:
    words = np.zeros((len(method.parameters), 1), np.uint64)
    method.call(receiver._model, *(partial(pointed_to, word) for word in words))
    return tuple(words.ravel().tolist())


def _wrap(method: Method) -> Callable[..., Any]:
    """An `error:` argument is passed as None, and comes back beside the result. So does memory that is filled."""
    name, kinds = method.selector.replace(":", "_"), [each.kind for each in method.parameters]
    inputs, result = [_inward(each) for each in method.parameters if each.kind != "out"], outward(method.result)
    # PyObjC has no metadata for these pointers, so programs deal in their addresses.
    if name.startswith("setConstantValue") and "pointer" in kinds:
        inputs[0] = lambda value: partial(read_address if type(value) is int else pointed_to, value)
    if name == "constantDataAtIndex_":
        result = lambda memory: memory.ctypes.data  # noqa: E731
    if name == "sampleTimestamps_gpuTimestamp_":
        return lambda device, *_: _filled_words(method, device)
    arrays = [(at, _inward(each.arguments[0])) for at, each in enumerate(method.parameters) if each.kind == "array"]
    fills, outputs = name.startswith("getBytes"), kinds.count("out")
    reads_results = fills or name in ("contents", "resolveCounterRange_")

    def send(receiver: Any, *arguments: Any) -> Any:
        if len(arguments) != len(kinds):
            raise TypeError(f"{name} needs {len(kinds)} arguments, got {len(arguments)}")
        values = [convert(each) for convert, each in zip(inputs, arguments, strict=False)]
        for at, convert in arrays:
            values[at] = [convert(arguments[at][rank]) for rank in range(method.array_length(values))]
        if fills and not values[0](0).flags.writeable:
            raise TypeError(
                f"getBytes writes to its first argument, but this {type(arguments[0]).__name__} is read-only"
            )
        if reads_results:  # Programs that forget to wait have always worked here.
            settle()
        model = receiver._interface.model if method.is_static else receiver._model
        if not outputs:
            answer = result(method.call(model, *values))
            return arguments[0] if fills else answer
        try:
            answer, error = method.call(model, *values), None
        except Failure as failure:
            answer, error = False if method.result.kind == "bool" else None, outward(read_type("NSError"))(failure)
        # PyObjC drops the reflection, unless the program has told it that this argument is an output.
        if outputs == 2 and (method.selector.encode(), _REFLECTION_ARGUMENT) in registered_outputs:
            return result(answer), proxy_of(answer and answer.reflection), error
        return result(answer), error

    send.__name__ = send.__qualname__ = name
    return classmethod(send) if method.is_static else send  # type: ignore[return-value]


CLASSES: dict[str, type[Proxy]] = {}
for _each in INTERFACES.values():
    _members = {selector.replace(":", "_"): _wrap(method) for selector, method in _each.methods.items()}
    if _get := _members.get("objectAtIndexedSubscript_"):
        _members["__getitem__"] = _get
    _base = CLASSES[_each.base] if _each.base else Proxy
    CLASSES[_each.name] = type(_each.name, (_base,), _members | {"_interface": _each, "__module__": "Metal"})
