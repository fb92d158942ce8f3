"""A dispatch that is kept for later, as recordings and command buffers hold them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from metalloid.runtime.kernel import Kernel


class Call(NamedTuple):
    kernel: Kernel
    arguments: Sequence[Any]
    options: dict[str, Any]

    def run(self) -> None:
        self.kernel(*self.arguments, **self.options)
