"""A trace as users get it."""

from metalloid.debug.page import draw_page, in_frame
from metalloid.debug.traced_run import TracedRun


class Trace(TracedRun):
    """One dispatch that can be asked about. `Kernel.trace` and `tracing` make one."""

    def to_html(self) -> str:
        """One page that needs no other file. Of a large dispatch, it holds the first threads and some origins."""
        return draw_page(self).document()

    def _repr_html_(self) -> str:
        return in_frame(draw_page(self))

    def __repr__(self) -> str:
        return f"<metalloid.Trace of {self.kernel} over {self.grid} threads>"
