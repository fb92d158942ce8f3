"""Where a dispatch was encoded, if it comes from a command buffer."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Protocol


class HostPlace(Protocol):
    """Reading it may be slow."""

    @property
    def file(self) -> str: ...

    @property
    def line(self) -> int: ...


class Origin(Protocol):
    @property
    def place(self) -> HostPlace | None: ...

    @property
    def labels(self) -> Mapping[str, str]:
        """Those that the host gave its resources, by the names of their parameters."""

    def reworded(self, text: str) -> str:
        """A message in the host's words."""


def label_notes(source: Origin, text: str) -> list[str]:
    """For the parameters that a message names."""
    return [f"'{name}' is labelled \"{label}\"" for name, label in source.labels.items() if f"'{name}'" in text]


origin: ContextVar[Origin | None] = ContextVar("origin", default=None)
