"""Coverage in the formats that other tools read: LCOV's tracefiles and Cobertura's XML."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from metalloid.coverage.files import FileCoverage
from metalloid.wording import printable


def render_lcov(covered: Iterable[FileCoverage]) -> str:
    return "\n".join(line for file in covered if file.lines for line in _record(file))


def render_cobertura(covered: Iterable[FileCoverage]) -> str:
    files = sorted((file for file in covered if file.lines), key=_folder)
    counts = _counts(files)
    totals = {"lines-covered": sum(map(bool, counts)), "lines-valid": len(counts)}
    totals |= {"branches-covered": 0, "branches-valid": 0, "timestamp": int(time.time() * 1000)}
    root = Element("coverage", _rates(counts) | {name: str(value) for name, value in totals.items()}, version="1")
    SubElement(SubElement(root, "sources"), "source").text = printable(str(Path.cwd()))
    packages = SubElement(root, "packages")
    for folder, members in groupby(files, _folder):
        inside = list(members)
        classes = SubElement(SubElement(packages, "package", _rates(_counts(inside)), name=folder), "classes")
        for file in inside:
            name = printable(file.name)
            element = SubElement(classes, "class", _rates(_counts([file])), name=Path(name).name, filename=name)
            methods = SubElement(element, "methods")
            for function, line, count in _functions(file):
                _add_lines(SubElement(methods, "method", _rates([count]), name=function, signature=""), {line: count})
            _add_lines(element, file.lines)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}'


def _record(file: FileCoverage) -> Iterator[str]:
    functions = list(_functions(file))
    yield from ("TN:", f"SF:{printable(file.name)}")
    yield from (f"FN:{line},{name}" for name, line, _ in functions)
    yield from (f"FNDA:{count},{name}" for name, _, count in functions)
    yield from (f"FNF:{len(functions)}", f"FNH:{sum(bool(count) for _, _, count in functions)}")
    yield from (f"DA:{number},{count}" for number, count in sorted(file.lines.items()))
    yield from (f"LF:{len(file.lines)}", f"LH:{file.reached}", "end_of_record")


def _functions(file: FileCoverage) -> Iterator[tuple[str, int, int]]:
    """Readers know a function by its name alone, so overloads are told apart by their lines."""
    uses = Counter(name for name, _ in file.functions)
    for (name, line), count in sorted(file.functions.items(), key=lambda each: each[0][::-1]):
        yield printable(name) + f":{line}" * (uses[name] > 1), line, count


def _folder(file: FileCoverage) -> str:
    return printable(str(Path(file.name).parent))


def _counts(files: Iterable[FileCoverage]) -> list[int]:
    return [count for file in files for count in file.lines.values()]


def _rates(counts: list[int]) -> dict[str, str]:
    rate = sum(map(bool, counts)) / len(counts) if counts else 0
    return {"line-rate": f"{rate:.4g}", "branch-rate": "0", "complexity": "0"}


def _add_lines(parent: Element, counts: Mapping[int, int]) -> None:
    lines = SubElement(parent, "lines")
    for number, count in sorted(counts.items()):
        SubElement(lines, "line", number=str(number), hits=str(count), branch="false")
