"""The lines that threads have reached, file by file."""

from itertools import groupby

from metalloid.coverage.files import FileCoverage
from metalloid.wording import listing, printable, table


class Coverage:
    """`metalloid.covering` makes one, and fills it in when its block ends."""

    def __init__(self) -> None:
        self._files: dict[str, FileCoverage] = {}
        self.dispatches = 0
        self.notes: list[str] = []
        """What could not be counted, and why."""

    @property
    def files(self) -> list[FileCoverage]:
        return [file for _, file in sorted(self._files.items()) if file.lines or file.kernels]

    @property
    def percent(self) -> float:
        """The share of all lines that were reached, or 0 if there are none."""
        reached, total = self._totals()
        return 100 * reached / total if total else 0.0

    def to_text(self) -> str:
        rows = [("file", "lines", "missed", "reached", "never reached")]
        rows += ((file.name, *_figures(file.reached, len(file.lines)), _gaps(file)) for file in self.files)
        rows.append(("total", *_figures(*self._totals()), ""))
        idle = {file.name: [name for name, count in file.kernels.items() if not count] for file in self.files}
        remarks = [f"never dispatched from {file}: {listing(names)}" for file, names in idle.items() if names]
        lines = table(rows, to_left=(0, 4)) if self.files else ["no .metal file was found"]
        return "\n".join([*lines, *map(printable, (*remarks, *(f"note: {note}" for note in self.notes)))])

    def to_lcov(self) -> str:
        """A tracefile, as `genhtml` and coverage services take it."""
        from metalloid.coverage.formats import render_lcov

        return render_lcov(self.files)

    def to_cobertura(self) -> str:
        from metalloid.coverage.formats import render_cobertura

        return render_cobertura(self.files)

    def __repr__(self) -> str:
        return self.to_text()

    def _totals(self) -> tuple[int, int]:
        return sum(file.reached for file in self.files), sum(len(file.lines) for file in self.files)

    def _add(self, more: FileCoverage) -> None:
        self._files.setdefault(more.path, FileCoverage(more.path))._add(more)


def _figures(reached: int, total: int) -> tuple[str, str, str]:
    """Rounded down, so that 100% means all."""
    return f"{total:,}", f"{total - reached:,}", f"{100 * reached // total}%" if total else "-"


def _gaps(file: FileCoverage) -> str:
    runs = (
        list(run) for is_reached, run in groupby(sorted(file.lines), lambda at: file.lines[at] > 0) if not is_reached
    )
    gaps = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return listing(gaps) if gaps else ""
