"""The lines of one file that threads have reached."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class FileCoverage:
    path: str
    """It is absolute."""
    lines: dict[int, int] = field(default_factory=dict)
    """For each line on which a statement or a function starts, how often a thread came to it."""
    functions: dict[tuple[str, int], int] = field(default_factory=dict)
    """By name and line, how often a thread called each."""
    kernels: dict[str, int] = field(default_factory=dict)
    """How often each was dispatched."""

    @property
    def reached(self) -> int:
        return sum(map(bool, self.lines.values()))

    @property
    def missed(self) -> list[int]:
        return sorted(number for number, count in self.lines.items() if not count)

    @property
    def name(self) -> str:
        """Relative to the working directory where it can be, since tools match it with a repository's files."""
        path, here = Path(self.path), Path.cwd()
        return str(path.relative_to(here) if path.is_relative_to(here) else path)

    def _add(self, more: "FileCoverage") -> None:
        for name in "lines", "functions", "kernels":
            counts = getattr(self, name)
            for key, count in getattr(more, name).items():
                counts[key] = counts.get(key, 0) + count
