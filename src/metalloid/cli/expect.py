"""`--expect`: the references that a dispatch's buffers are held to."""

import argparse
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TextIO

import metalloid
from metalloid.cli.common import Status, UsageError, read_assignments
from metalloid.cli.values import read_array
from metalloid.wording import choices


def add_expect_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("references")
    group.add_argument(
        "--expect",
        action="append",
        default=[],
        metavar="NAME=FILE.npy",
        help="fail if the buffer differs from that array",
    )
    group.add_argument("--rtol", type=float, help="the relative tolerance (default: one that suits the type)")
    group.add_argument("--atol", type=float, help="the absolute tolerance (default: --rtol times the median size)")


class Expectations:
    def __init__(self, options: argparse.Namespace, names: Mapping[str | int, str] | None = None) -> None:
        """`names` are those of the kernel's arrays, by name and by index, if the kernel is known yet."""
        self._tolerances = {"rtol": options.rtol, "atol": options.atol}
        if not all(each is None or each >= 0 for each in self._tolerances.values()):
            raise UsageError("--rtol and --atol must be 0 or more")
        self.arrays = {}
        for key, file in read_assignments("--expect", options.expect).items():
            if names is not None and key not in names:
                raise UsageError(
                    f"--expect {key}: the kernel has no such buffer; {choices(key, dict.fromkeys(names.values()))}"
                )
            self.arrays[names[key] if names else str(key)] = read_array(file, f"--expect {key}")
        self._traces: list[metalloid.Trace] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as block:
            self._traces = block.enter_context(metalloid.tracing()) if self.arrays else []
            yield

    def differences(self, trace: "metalloid.Trace") -> "list[metalloid.Differences]":
        found = (trace.differences(name, array, **self._tolerances) for name, array in self.arrays.items())
        return [each for each in found if each]

    def verdict(self) -> str:
        return f"{', '.join(self.arrays)}: as expected"

    def report(self, stream: TextIO) -> Status:
        """On the dispatch that was watched."""
        if not self._traces:
            return Status.CLEAN
        differences = self.differences(self._traces[0])
        print("\n\n".join(each.to_text() for each in differences) or self.verdict(), file=stream)
        return Status.FAILED if differences else Status.CLEAN
