"""Runs, checks and profiles Apple Metal compute kernels on any machine.

Each name is imported on first use, because every run of pytest imports this file for the plug-in. PYTEST_DONT_REWRITE
"""

from importlib import import_module

__version__ = "0.1.0"

with open(f"{__path__[0]}/__init__.pyi", encoding="ascii") as _stub:  # noqa: PTH123 (pathlib is slow to import)
    _HOMES = {words[3]: words[1] for words in map(str.split, _stub) if words[:1] == ["from"]}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name in ("compat", "kernels"):
        return import_module(f"metalloid.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'metalloid' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__", "compat", "kernels"]
