"""Lists the GPUs that a kernel can behave as, or all that is known of some, with each figure's source."""

import argparse
import json

import metalloid
from metalloid.cli.common import Status, print_table

_COLUMNS = {
    "simd_width": "SIMD",
    "cores": "cores",
    "ghz": "GHz",
    "gigabytes_per_second": "GB/s",
    "l2_bytes": "L2",
    "slc_bytes": "SLC",
    "max_threads_per_threadgroup": "threads",
    "max_threadgroup_memory_length": "threadgroup",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", metavar="TARGET", nargs="*", help="describe these in full")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="(default: %(default)s)")


def execute(options: argparse.Namespace) -> Status:
    targets = [*map(metalloid.find_target, options.names)] or metalloid.all_targets()
    if options.format == "json":
        print(json.dumps([*map(_document, targets)], indent=2))
        return Status.CLEAN
    sources: dict[str, int] = {}

    def cited(target: metalloid.Target, name: str) -> str:
        if name not in target.figures:
            return "unknown"
        value, source = target.figures[name]
        return f"{_spelled(name, value)} [{sources.setdefault(source, len(sources) + 1)}]"

    if options.names:
        known = dict.fromkeys(name for each in metalloid.all_targets() for name in each.figures)
        for target in targets:
            print(f"{target.name}: {target.device_name}, of the family {target.family}")
            print_table(
                [
                    ("features", ", ".join(sorted(target.features)) or "none"),
                    *((name, cited(target, name)) for name in known),
                ]
            )
            print()
    else:
        rows = (
            (each.name, each.device_name, each.family, *(cited(each, name) for name in _COLUMNS)) for each in targets
        )
        print_table([("name", "device", "family", *_COLUMNS.values()), *rows])
        print()
    for source, number in sources.items():
        print(f"[{number}] {source}")
    return Status.CLEAN


def _document(target: metalloid.Target) -> dict[str, object]:
    figures = {name: {"value": value, "source": source} for name, (value, source) in target.figures.items()}
    names = {"name": target.name, "device_name": target.device_name, "family": target.family}
    return {**names, "features": sorted(target.features), "figures": figures}


def _spelled(name: str, value: float) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if "bytes" in name or name.endswith("_length"):
        for unit, size in (("MiB", 1 << 20), ("KiB", 1 << 10)):
            if value >= size and value % (size // 2) == 0:
                return f"{value / size:g} {unit}"
    return f"{value:g}"
