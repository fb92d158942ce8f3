"""Which callers are told that this is a Mac, and a `sys.platform` that goes by it.

It needs only the standard library, since `sitecustomize` imports it by this name alone, before metalloid.
"""

import functools
import os
import re
import sys
from importlib import import_module
from types import FrameType, ModuleType

_TRUE_PLATFORM = sys.platform
_TOOLS = frozenset({"metalloid", "mlx", "torch", "tinygrad", *sys.stdlib_module_names})
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
_METAL = re.compile(r"\b(metal|metalcompute|mlx|mps)\b", re.IGNORECASE)


class _AsModule(type):
    """`type(sys)` is a common way to name the class of all modules."""

    def __call__(cls, *arguments: str, **keywords: str) -> ModuleType:
        return ModuleType(*arguments, **keywords)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, ModuleType)


class MacSys(ModuleType, metaclass=_AsModule):
    """Makes `sys.platform` depend on who asks. A subclass of str would not get through serialisers."""

    @property
    def platform(self) -> str:
        value = str(vars(self)["platform"])
        return "darwin" if value == _TRUE_PLATFORM and is_told(sys._getframe(1)) else value

    @platform.setter
    def platform(self, value: str) -> None:
        vars(self)["platform"] = value

    def __reduce__(self) -> tuple[object, ...]:
        return import_module, ("sys",)


def is_told(caller: FrameType) -> bool:
    """All code that is not installed, and the packages that METALLOID_AS_MAC lists, or else that speak of Metal."""
    package, listed = str(caller.f_globals.get("__name__")).partition(".")[0], os.environ.get("METALLOID_AS_MAC", "")
    if package in _TOOLS or listed == "0":
        return False
    if not _INSTALLED.search(caller.f_code.co_filename):
        return True
    return _speaks_of_metal(package, tuple(sys.path)) if listed in ("", "1") else package in re.split(r"[, ]+", listed)


@functools.cache
def _speaks_of_metal(package: str, path: tuple[str, ...]) -> bool:
    from importlib import metadata

    # Not through other packages' finders, which may themselves ask for the platform.
    context = metadata.DistributionFinder.Context(name=package, path=list(path))
    if (found := next(iter(metadata.MetadataPathFinder.find_distributions(context)), None)) is None:
        return False
    fields = found.metadata
    words = [word for field in ("Name", "Keywords", "Requires-Dist") for word in fields.get_all(field) or ()]
    return any(_METAL.search(word.replace("_", " ")) for word in words if "extra ==" not in word)
