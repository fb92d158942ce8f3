"""Compiles kernels ahead of their dispatches, so that their modules have code to save."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from metalloid.backends.cpu.generic_variants import common_machine, generic_variants
from metalloid.backends.cpu.jobs import CompileForCpu
from metalloid.backends.cpu.machine import MACHINES, Machine
from metalloid.driver.flags import one_or_many
from metalloid.driver.producer import Producer
from metalloid.driver.specialisation import Specialisation
from metalloid.errors import CompileError, DispatchError, Error, LimitError
from metalloid.ir.program import Settings
from metalloid.ir.signature import ConstantValue
from metalloid.profile.jobs import MeasureFootprint
from metalloid.wording import shown

Wanted = tuple[Producer, str, Mapping[int, ConstantValue]]


def read_machines(names: Iterable[str] | str | None) -> list[Machine]:
    if names is None:
        return [common_machine()]
    names = one_or_many(names)
    if unknown := [name for name in names if not isinstance(name, str) or name not in MACHINES]:
        raise Error(f"a library cannot hold code for {shown(unknown[0])}: choose from {', '.join(MACHINES)}")
    return [MACHINES[name] for name in names]


def precompile(jobs: Sequence[Wanted], settings: Settings, machines: Sequence[Machine], all_must_compile: bool) -> None:
    """Otherwise a kernel that cannot be compiled, as for want of a constant, is left to fail when it is asked for."""

    def run(module: Producer, name: str, constants: Mapping[int, ConstantValue]) -> None:
        with suppress(CompileError):  # An index may depend on a function constant.
            module.signature(name, {})
        with suppress(*() if all_must_compile else (CompileError, DispatchError, LimitError)):
            specialisation = Specialisation(module, name, constants, settings)
            for machine in machines:
                for variant in generic_variants(specialisation.outline, machine):
                    specialisation.compile(CompileForCpu(variant, machine))
            specialisation.compile(MeasureFootprint())

    executor = ThreadPoolExecutor(os.cpu_count())
    try:
        for future in [executor.submit(run, *job) for job in jobs]:
            future.result()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
