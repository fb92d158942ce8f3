"""The import hook, which patches hosts as they are imported and stands in for those that only a Mac has."""

import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from metalloid.compat import inheritance
from metalloid.compat.hosts import PATCHED, PLUG_INS, STAND_INS
from metalloid.compat.patches import Patches


class Hook:
    def __init__(self) -> None:
        self._is_installed = False
        self._pauses = 0
        self._patches: Patches | None = None
        self._patched: set[str] = set()
        self._loading: set[str] = set()

    def set_installed(self, is_installed: bool) -> None:
        self._is_installed = is_installed
        self._update()

    def pause(self, change: int) -> None:
        self._pauses += change
        self._update()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in STAND_INS and self._patches is not None:
            return ModuleSpec(name, _Loader(None, lambda _: self._stand_in(name)))  # type: ignore[arg-type]
        # Our own modules are watched too, because one may be the first to import its host.
        if name not in PATCHED and name not in PATCHED.values():
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader is not None:
                    spec.loader = _Loader(spec.loader, self._load)  # type: ignore[assignment]
                return spec
        return None

    def _update(self) -> None:
        is_wanted = self._is_installed and not self._pauses
        if is_wanted and self._patches is None:
            self._patches = Patches()
            self._activate(self._patches)
        elif not is_wanted and self._patches is not None:
            patches, self._patches = self._patches, None
            patches.close()

    def _activate(self, patches: Patches) -> None:
        sys.meta_path.insert(0, self)
        patches.callback(sys.meta_path.remove, self)
        inheritance.bequeath()
        patches.callback(inheritance.disinherit)
        patches.callback(self._patched.clear)
        for name in STAND_INS:
            if name in sys.modules:
                self._stand_in(name)
        self._patch_imported_hosts()

    def _stand_in(self, name: str) -> None:
        if getattr(sys.modules.get(name), "__loader__", None).__class__ is _Loader:
            del sys.modules[name]  # The empty module that this import began with.
        module = import_module(STAND_INS[name])
        assert self._patches is not None
        self._patches.set_item(sys.modules, name, module)
        parent, _, child = name.rpartition(".")
        if parent:
            self._patches.set(sys.modules[parent], child, module)

    def _load(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        name, loader = module.__spec__.name, module.__spec__.loader.original  # type: ignore[union-attr]
        module.__spec__.loader = module.__loader__ = loader
        switch, load_plug_ins = PLUG_INS.get(name, ("", ""))
        defers = bool(switch) and os.environ.get(switch, "1") == "1"
        with Patches() as meanwhile:
            if defers:
                meanwhile.set_item(os.environ, switch, "0")
            self._loading.add(name)
            meanwhile.callback(self._loading.discard, name)
            loader.exec_module(module)
        self._patch_imported_hosts()
        if defers:
            getattr(module, load_plug_ins)()

    def _patch_imported_hosts(self) -> None:
        for host, ours in PATCHED.items():
            is_ready = sys.modules.get(host) is not None and self._loading.isdisjoint((host, ours))
            if is_ready and host not in self._patched and self._patches is not None:
                self._patched.add(host)
                import_module(ours).patch(self._patches)


class _Loader:
    """Is the original loader, but for the way in which it executes a module."""

    def __init__(self, original: Any, exec_module: Callable[[ModuleType], None]) -> None:
        self.original = original
        self.exec_module = exec_module

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return None if self.original is None else self.original.create_module(spec)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)
