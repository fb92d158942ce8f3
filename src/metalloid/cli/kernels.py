"""Lists the Metal files of the ready-made kernels, or copies them into a folder."""

import argparse
from pathlib import Path

from metalloid.cli.common import Status, UsageError, print_table
from metalloid.kernels.sources import source_files
from metalloid.outputs import Outputs, read_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("list", "export"), nargs="?", default="list", help="(default: %(default)s)")
    parser.add_argument("folder", metavar="DIR", nargs="?", help="where to export to; it is made if need be")
    parser.add_argument("--force", action="store_true", help="replace files of the same names that differ")


def execute(options: argparse.Namespace) -> Status:
    if (options.action == "export") != bool(options.folder):
        raise UsageError("call it as 'metalloid kernels list' or 'metalloid kernels export DIR'")
    if options.action == "export":
        _export(read_path(options.folder), options.force, options.outputs)
    else:
        print_table([(path.name, path.read_text().partition("\n")[0].lstrip("/ ")) for path in source_files()])
    return Status.CLEAN


def _export(folder: Path, force: bool, outputs: Outputs) -> None:
    copies = {folder / path.name: path.read_bytes() for path in source_files()}
    changed = [path.name for path, text in copies.items() if path.is_file() and path.read_bytes() != text]
    if changed and not force:
        raise UsageError(f"{folder} has its own {', '.join(changed)}: pass --force to replace, or name another folder")
    claimed = [outputs.claim(str(path), "export", may_be_source=True, makes_folder=True) for path in copies]
    for output, text in zip(claimed, copies.values(), strict=True):
        with output.open() as file:
            file.write(text)
    print(f"wrote {len(copies)} files to {folder}")
