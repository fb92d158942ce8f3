"""How a pass refuses a kernel."""

from collections.abc import Iterator
from contextlib import contextmanager

from metalloid.errors import CompileError, Diagnostic
from metalloid.ir.program import Site
from metalloid.ir.signature import Signature


class Unsupported(Exception):
    def __init__(self, message: str, site: Site | None = None) -> None:
        super().__init__(message)
        self.site = site


@contextmanager
def refusals_as_errors(signature: Signature) -> Iterator[None]:
    """A refusal that has no place of its own is reported at the kernel."""
    try:
        yield
    except Unsupported as refusal:
        place = refusal.site.place if refusal.site else signature.place
        raise CompileError([Diagnostic(place.file, place.line, place.column, str(refusal))]) from None
