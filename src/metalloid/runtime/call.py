"""A dispatch that is kept for later, as recordings and command buffers hold them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from metalloid.dispatch.gathering import open_gatherings
from metalloid.errors import DispatchError, LimitError
from metalloid.runtime.geometry import Request
from metalloid.runtime.kernel import Kernel


class Call(NamedTuple):
    kernel: Kernel
    arguments: Sequence[Any]
    options: dict[str, Any]
    bound: tuple[Request, list[int], list[object]] | None = None
    """What reading the arguments gave, if that need not be done again."""

    def prepared(self, may_move: bool) -> Self:
        """Reads the arguments, for good unless its arrays `may_move`."""
        bound = self.kernel._bind(self.arguments, **self.options)
        return self._replace(bound=bound) if self.can_stay_bound and not may_move else self

    @property
    def can_stay_bound(self) -> bool:
        """Textures and argument buffers are laid out anew for each call."""
        kernel = self.kernel
        return not (kernel._device.changes_objects or kernel._binds_images or kernel._is_indirect)

    @property
    def may_wait(self) -> bool:
        return self.kernel._program.traits.may_wait

    def plan(self) -> None:
        """Compiles what it needs now, and raises what its sizes would."""
        if self.bound and self.bound[0] not in self.kernel._plans:
            self.kernel._plan(self.bound[0])

    def announce(self) -> bool:
        """Whether it is within the limits, in which case its code is begun. Its sizes must be tuples."""
        grid, groups, threadgroup = (self.options[each] for each in ("grid", "threadgroups", "threadgroup"))
        try:
            sizes = self.kernel._geometry.settle(
                (grid, groups, threadgroup, self.options["threadgroup_memory"] or (), True)
            )
        except (DispatchError, LimitError):
            return False
        self.kernel._expect(*sizes[:2])
        return True

    def with_buffers(self, arguments: Sequence[Any]) -> "Call":
        """The same sizes, which need not be read again, for other buffers."""
        kernel, _, options, bound = self
        if bound is None:
            return Call(kernel, arguments, options)
        request, objects, owners = bound[0], bound[1].copy(), []  # type: ignore[var-annotated]
        if (whole_references := kernel._buffers.bind(arguments, None, objects, owners)) != request[-1]:
            request = (*request[:-1], whole_references)
        return Call(kernel, arguments, options, (request, objects, owners))

    def without_buffers(self) -> Self:
        """It keeps none alive, and serves only `with_buffers`."""
        return self._replace(arguments=(), bound=self.bound and (*self.bound[:2], []))

    def run(self) -> None:
        kernel, arguments, options, bound = self
        if open_gatherings or bound is None:
            return kernel(*arguments, **options)
        (request, objects, owners), timeout = bound, options.get("timeout")
        if (outcome := (kernel._plans.get(request) or kernel._plan(request))(objects, owners, timeout)) is not None:
            kernel._report(outcome, timeout)
