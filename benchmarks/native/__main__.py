"""Measures a message, a small dispatch and start-up in Objective-C, each against its budget."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

MESSAGE, DISPATCH, START = 1e-6, 20e-6, 0.3
SAMPLES = 7


def seconds_to_run(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - start


def show(name: str, seconds: float, budget: float) -> None:
    print(f"{name:48}{seconds * 1e6:12,.3f} µs{seconds / budget:7.2f} of its budget")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        program, source = Path(scratch, "costs"), Path(__file__).with_name("costs.m")
        subprocess.run(
            [sys.executable, "-m", "metalloid", "cc", "-O2", "-fobjc-arc", source, "-o", program], check=True
        )
        for line in subprocess.check_output([program], text=True).splitlines():
            name, seconds = line.split("\t")
            show(name, float(seconds), DISPATCH if "dispatch" in name else MESSAGE)
        show("start-up, to the device and the end", min(seconds_to_run(program, "-") for _ in range(SAMPLES)), START)


if __name__ == "__main__":
    main()
