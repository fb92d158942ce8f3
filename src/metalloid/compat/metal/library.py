"""Libraries and their functions."""

import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import metalloid
from metalloid.compat.metal.argument_encoder import MTLArgumentEncoder
from metalloid.compat.metal.constant_values import MTLFunctionConstant, MTLFunctionConstantValues
from metalloid.compat.metal.enums import NAMES, VALUES
from metalloid.compat.metal.foundation import NSArray, NSData, NSDictionary, NSError
from metalloid.compat.metal.objects import Descriptor, call_soon, require
from metalloid.compat.metal.resource import DeviceObject
from metalloid.compat.metal.source import compile_string

if TYPE_CHECKING:
    from metalloid.compat.metal.device import MTLDevice

_Result = TypeVar("_Result")
Pair = tuple[_Result | None, NSError | None]
"""What PyObjC returns for a method whose last argument is an `NSError **`."""

_MATH = VALUES["MathMode"]
_SOURCE_DATA = b"MTLB in the form of metalloid's source\n"
"""Programs test that a library's data begins as Apple's does."""


def library_error(code: str, text: str) -> NSError:
    return NSError("MTLLibraryErrorDomain", VALUES["LibraryError"][code], text)


def attempt(make: Callable[[], _Result]) -> Pair[_Result]:
    try:
        return make(), None
    except metalloid.Error as error:
        return None, library_error(
            "Unsupported" if type(error) is metalloid.LibraryError else "CompileFailure", str(error)
        )


class MTLCompileOptions(Descriptor):
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "languageVersion": max(NAMES["LanguageVersion"]),
        "mathMode": _MATH["Fast"],
        "preprocessorMacros": None,
        **dict.fromkeys(("mathFloatingPointFunctions", "optimizationLevel", "libraryType"), 0),
        "maxTotalThreadsPerThreadgroup": 0,
        **dict.fromkeys(("preserveInvariance", "enableLogging"), False),
    }

    def fastMathEnabled(self) -> bool:
        return bool(self.mathMode() == _MATH["Fast"] and not self.mathFloatingPointFunctions())

    def setFastMathEnabled_(self, is_enabled: bool) -> None:
        self.setMathMode_(_MATH["Fast" if is_enabled else "Safe"])
        self.setMathFloatingPointFunctions_(VALUES["MathFloatingPointFunctions"]["Fast" if is_enabled else "Precise"])


class MTLFunctionDescriptor(Descriptor):
    DEFAULTS: ClassVar[dict[str, Any]] = {"name": None, "specializedName": None, "constantValues": None, "options": 0}

    @classmethod
    def functionDescriptor(cls) -> Self:
        return cls()


class MTLLibrary(DeviceObject):
    def __init__(self, device: "MTLDevice", library: metalloid.Library, data: bytes) -> None:
        super().__init__(device)
        self.library, self._data = library, data

    @classmethod
    def from_source(cls, device: "MTLDevice", source: str, options: MTLCompileOptions | None) -> Self:
        require(str, source)
        require(MTLCompileOptions, options, optional=True)
        options = options or MTLCompileOptions()
        if options.libraryType() != VALUES["LibraryType"]["Executable"]:
            raise metalloid.LibraryError("dynamic libraries are not supported: include their source")
        major, minor = divmod(options.languageVersion(), 1 << 16)
        macros = options.preprocessorMacros() or {}
        recipe = {
            "source": source,
            "defines": {name: str(int(each) if isinstance(each, bool) else each) for name, each in macros.items()},
            "std": None
            if options.languageVersion() == options.DEFAULTS["languageVersion"]
            else f"metal{major}.{minor}",
            "math_mode": NAMES["MathMode"][options.mathMode()].lower(),
            "math_functions": NAMES["MathFloatingPointFunctions"][options.mathFloatingPointFunctions()].lower(),
            "max_total_threads_per_threadgroup": options.maxTotalThreadsPerThreadgroup() or None,
        }
        return cls.from_data(device, _SOURCE_DATA + json.dumps(recipe).encode())

    @classmethod
    def from_data(cls, device: "MTLDevice", data: bytes) -> Self:
        if data.startswith(_SOURCE_DATA):
            try:
                recipe = json.loads(data.removeprefix(_SOURCE_DATA))
            except ValueError:
                raise metalloid.LibraryError("Invalid library file: its data is cut short or altered") from None
            return cls(device, compile_string(**recipe), data)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "data.mtllib")
            path.write_bytes(data)
            return cls(device, metalloid.load(path), data)

    @classmethod
    def from_file(cls, device: "MTLDevice", path: str | os.PathLike[str]) -> Pair[Self]:
        data = NSData.dataWithContentsOfFile_(path)
        if data is None:
            return None, library_error("FileNotFound", f"library not found: {os.fspath(path)}")
        if data.startswith(_SOURCE_DATA):
            return attempt(lambda: cls.from_data(device, bytes(data)))
        if 0 not in data:  # `load` would compile it, which Metal does not.
            text = f"Invalid library file: {os.fspath(path)} is text, and source goes to newLibraryWithSource"
            return None, library_error("Unsupported", text)
        return attempt(lambda: cls(device, metalloid.load(path), bytes(data)))

    def functionNames(self) -> NSArray:
        return NSArray(self.library.names)

    def type(self) -> int:
        return VALUES["LibraryType"]["Executable"]

    def libraryDataContents(self) -> NSData:
        return NSData(self._data)

    def serializeToURL_error_(self, url: os.PathLike[str], _: None) -> tuple[bool, NSError | None]:
        try:
            Path(url).write_bytes(self._data)
        except OSError as error:
            return False, library_error("Internal", str(error))
        return True, None

    def newFunctionWithName_(self, name: str) -> "MTLFunction | None":
        require(str, name)
        return MTLFunction(self, name, {}) if name in self.library.names else None

    def newFunctionWithName_constantValues_error_(
        self, name: str, values: MTLFunctionConstantValues | None, _: None
    ) -> Pair["MTLFunction"]:
        require(MTLFunctionConstantValues, values, optional=True)
        if name not in self.library.names:
            return None, library_error("FunctionNotFound", f"Function {name} was not found in the library")

        def specialise() -> MTLFunction:
            function = MTLFunction(self, name, values.resolve(self.library.constants) if values else {})
            with suppress(metalloid.LimitError):  # That is for the pipeline to find.
                function.compile()
            return function

        return attempt(specialise)

    def newFunctionWithName_constantValues_completionHandler_(
        self, name: str, values: MTLFunctionConstantValues, handler: Callable[..., object]
    ) -> None:
        call_soon(handler, *self.newFunctionWithName_constantValues_error_(name, values, None))

    def newFunctionWithDescriptor_error_(self, descriptor: MTLFunctionDescriptor, _: None) -> Pair["MTLFunction"]:
        return self.newFunctionWithName_constantValues_error_(descriptor.name(), descriptor.constantValues(), None)


class MTLFunction(DeviceObject):
    def __init__(self, library: MTLLibrary, name: str, constants: dict[int, Any]) -> None:
        super().__init__(library.device())
        self._library, self._name, self._constants = library.library, name, constants

    def name(self) -> str:
        return self._name

    def functionType(self) -> int:
        return VALUES["FunctionType"]["Kernel"]

    def functionConstantsDictionary(self) -> NSDictionary:
        """Those of the whole library that have no value yet."""
        unset = (each for each in self._library.constants if each.index not in self._constants)
        return NSDictionary({each.name: MTLFunctionConstant(each) for each in unset})

    def newArgumentEncoderWithBufferIndex_(self, index: int) -> MTLArgumentEncoder:
        for parameter in self._library.parameters(self._name, self._constants):
            if (parameter.role, parameter.index) == ("buffer", index) and parameter.members:
                return MTLArgumentEncoder(self.device(), parameter)
        raise metalloid.DispatchError(f"{self._name} has no struct at buffer index {index}")

    def compile(self, max_call_stack_depth: int | None = None) -> metalloid.Kernel:
        target = self.device().target.name
        return self._library.kernel(
            self._name, self._constants, target=target, max_call_stack_depth=max_call_stack_depth
        )
