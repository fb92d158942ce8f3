"""A dispatch that is kept for later, as recordings and command buffers hold them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from metalloid.dispatch.gathering import open_gatherings
from metalloid.runtime.geometry import Request
from metalloid.runtime.kernel import Kernel


class Call(NamedTuple):
    kernel: Kernel
    arguments: Sequence[Any]
    options: dict[str, Any]
    bound: tuple[Request, list[int], list[object]] | None = None
    """What reading the arguments gave, if that need not be done again."""

    def prepared(self, may_move: bool) -> Self:
        """Reads the arguments, for good unless its arrays `may_move`. `options` must have all of a call's."""
        kernel, bound = self.kernel, self.kernel._bind(self.arguments, **self.options)
        # Textures and argument buffers are laid out anew for each call.
        if may_move or kernel._device.changes_objects or kernel._binds_images or kernel._is_indirect:
            return self
        if bound[0] not in kernel._plans:
            kernel._plan(bound[0])
        return self._replace(bound=bound)

    def run(self) -> None:
        kernel, arguments, options, bound = self
        if open_gatherings or bound is None:
            return kernel(*arguments, **options)
        (request, objects, owners), timeout = bound, options["timeout"]
        if (outcome := (kernel._plans.get(request) or kernel._plan(request))(objects, owners, timeout)) is not None:
            kernel._report(outcome, timeout, stacklevel=4)
