"""How a pass refuses a kernel."""

from metalloid.ir.program import Site


class Unsupported(Exception):
    def __init__(self, message: str, site: Site | None = None) -> None:
        super().__init__(message)
        self.site = site
