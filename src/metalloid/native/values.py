"""Foundation's objects, blocks and pointers as the values that the model takes and gives."""

import ctypes
import os
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np

from metalloid.api.objects import Bytes, Failure
from metalloid.errors import DispatchError

_WORD, _TEXT = ctypes.c_uint64, ctypes.c_char_p
_UTF8 = 4
_BLOCK_CODE = 16
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "send": (_WORD, _WORD, _WORD, _TEXT, _WORD, _WORD, _WORD, _WORD),
    "selector": (_WORD, _TEXT),
    "class": (_WORD, _TEXT),
    "interface_name": (_TEXT, _WORD),
    "release": (None, _WORD),
    "push_pool": (_WORD,),
    "pop_pool": (None, _WORD),
    "proxy_of": (_WORD, ctypes.py_object),
    "model_of": (ctypes.py_object, _WORD),
    "real": (_WORD, ctypes.c_double),
    "place": (_WORD,),
    "uses_metal_cpp": (ctypes.c_bool,),
    "built_in_libraries": (_WORD,),
}

runtime: dict[str, Callable[..., Any]] = {}
"""The functions of `bridge/exports.m`."""


def attach(path: str) -> None:
    library = ctypes.PyDLL(path)
    for name, prototype in _PROTOTYPES.items():
        # A release may run the program's own code, which may wait for a thread that needs Python's lock.
        kind = ctypes.CFUNCTYPE if name in ("release", "pop_pool") else ctypes.PYFUNCTYPE
        runtime[name] = kind(*prototype)((f"metalloid_{name}", library))


def words_at(address: int, count: int) -> list[int]:
    return list((_WORD * count).from_address(address))


def store(address: int, word: int) -> None:
    _WORD.from_address(address).value = word


def memory_at(address: int, length: int) -> Bytes:
    if length and not address:
        raise DispatchError(f"a pointer to {length} bytes is NULL")
    return np.asarray((ctypes.c_uint8 * length).from_address(address)) if length else np.empty(0, np.uint8)


def send(receiver: int | bytes, selector: bytes, *words: int) -> int:
    """The receiver may be the name of a class."""
    receiver = runtime["class"](receiver) if isinstance(receiver, bytes) else receiver
    result: int = runtime["send"](receiver, _selector(selector), struct.pack(f"{len(words)}Q", *words), 0, 0, 0, 0)
    return result


@cache
def _selector(name: bytes) -> int:
    return int(runtime["selector"](name))


@contextmanager
def pool() -> Iterator[None]:
    height = runtime["push_pool"]()
    try:
        yield
    finally:
        runtime["pop_pool"](height)


def to_python(address: int) -> Any:
    if not address:
        return None
    with pool():
        for name, read in _READERS.items():
            if send(address, b"isKindOfClass:", runtime["class"](name)) & 0xFF:
                return read(address)
    return Foreign(address)


def _read_directly(address: int) -> Any:
    return runtime["model_of"](address)


def _read_number(address: int) -> Any:
    code = ctypes.string_at(send(address, b"objCType")).decode().translate(str.maketrans("cCsS", "bBhH"))
    send(address, b"getValue:size:", ctypes.addressof(value := _WORD()), 8)
    return struct.unpack_from("?" if send(address, b"metalloid_is_bool") & 0xFF else code, value)[0]


def _read_array(address: int) -> list[Any]:
    return [to_python(send(address, b"objectAtIndex:", index)) for index in range(send(address, b"count"))]


_READERS: dict[bytes, Callable[[int], Any]] = {
    b"NSString": _read_directly,
    b"MetalloidProxy": _read_directly,
    b"NSNumber": _read_number,
    b"NSNull": lambda _: None,
    b"NSArray": _read_array,
    b"NSDictionary": lambda at: dict(zip(*(_read_array(send(at, x)) for x in (b"allKeys", b"allValues")), strict=True)),
    b"NSData": lambda address: ctypes.string_at(send(address, b"bytes"), send(address, b"length")),
    b"NSURL": lambda address: _read_directly(send(address, b"path")),
    b"NSBundle": lambda address: _read_directly(send(address, b"resourcePath")),
}


def to_native(value: Any, kind: str = "") -> int:
    """An object that lives until its pool is drained, or a number. `kind` is that of the table."""
    match value:
        case None | int():
            return int(value or 0) % 2**64
        case Foreign():
            return send(send(value.address, b"retain"), b"autorelease")
        case np.ndarray() if kind == "pointer":
            return int(value.ctypes.data)
        case str() | os.PathLike():
            text = np.frombuffer(os.fspath(value).encode(errors="replace") + b"\0", np.uint8)
            string = send(b"NSString", b"stringWithUTF8String:", text.ctypes.data)
            return send(b"NSURL", b"fileURLWithPath:", string) if kind == "url" else string
        case bytes() | np.ndarray():
            data = np.frombuffer(value, np.uint8)
            return send(b"NSMutableData", b"dataWithBytes:length:", data.ctypes.data, len(data))
        case Failure():
            return to_native(new_error(value.domain, value.code, value.text))
        case dict() if kind != "list":
            objects, keys = to_native(list(value.values())), to_native(list(value))
            return send(b"NSMutableDictionary", b"dictionaryWithObjects:forKeys:", objects, keys)
        case Iterable():
            items = np.array([boxed(each) for each in value], np.uint64)
            return send(b"NSMutableArray", b"arrayWithObjects:count:", items.ctypes.data, len(items))
    return send(runtime["proxy_of"](value), b"autorelease")


def boxed(value: Any) -> int:
    """As a collection holds it."""
    match value:
        case None:
            return send(b"NSNull", b"null")
        case bool():
            return send(b"NSNumber", b"numberWithBool:", value)
        case int() if -(2**63) <= value < 2**64:
            return send(b"NSNumber", b"numberWithLong:" if value < 0 else b"numberWithUnsignedLong:", to_native(value))
        case int() | float():
            return int(runtime["real"](value))
    return to_native(value)


def new_error(domain: str, code: int, text: str) -> "Foreign":
    about = to_native({"NSLocalizedDescription": text})
    return Foreign(send(b"NSError", b"errorWithDomain:code:userInfo:", to_native(domain), code, about))


class Foreign:
    """A native object, which Python only holds."""

    def __init__(self, address: int, hold: bytes = b"retain") -> None:
        self.address = send(address, hold)
        self._release = partial(runtime["release"], self.address)

    def __del__(self) -> None:
        self._release()


class Block(Foreign):
    def __init__(self, address: int, kinds: Sequence[str]) -> None:
        super().__init__(address, b"copy")
        self._kinds = kinds

    def __call__(self, *values: Any) -> None:
        [code] = words_at(self.address + _BLOCK_CODE, 1)
        with pool():
            ctypes.CFUNCTYPE(None, *[_WORD] * (1 + len(values)))(code)(
                self.address, *map(to_native, values, self._kinds)
            )
