"""Tells the model where a Python program stands."""

import sys

from metalloid.api import host
from metalloid.origins import find_callers, with_origins


class PythonHost(host.Host):
    def caller(self) -> host.Place:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(("metalloid.", "numpy.")):
            frame = frame.f_back
        return host.Place(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)

    def locate(self, source: str) -> str:
        return with_origins(source, find_callers())


host.current = PythonHost()
