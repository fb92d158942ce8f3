"""Python runs this as it starts, when a parent process has put this folder on PYTHONPATH.

It leaves metalloid, and NumPy with it, unimported until the program imports a host. The child may be another Python,
which has no metalloid at all.
"""

import importlib.util
import os
import sys


class _AwaitHost:
    def __init__(self) -> None:
        self._hosts = os.environ.get("METALLOID_COMPAT_HOSTS", "").split(",")

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> "importlib.machinery.ModuleSpec | None":
        if name not in self._hosts:
            return None
        self._hosts = []
        if "metalloid.compat" in sys.modules or importlib.util.find_spec("metalloid") is None:
            return None
        importlib.import_module("metalloid.compat")  # It installs itself.
        return importlib.util.find_spec(name)


sys.meta_path.insert(0, _AwaitHost())
if importlib.util.find_spec("metalloid") is not None:
    sys.__class__ = importlib.import_module("metalloid_callers").MacSys
    if "METALLOID_CLAIMS" in os.environ:
        importlib.import_module("metalloid.outputs").watch_files()

# Now for the sitecustomize that this one hides. If there is none, Python takes the ImportError to mean just that.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]  # noqa: PTH120
del sys.modules[__name__]
importlib.import_module(__name__)
