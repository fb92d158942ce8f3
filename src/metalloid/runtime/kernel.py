"""A kernel that is ready to be dispatched."""

import copyreg
import math
import numbers
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from metalloid.backends import Dim3
from metalloid.backends.device import DeviceOptions, Launch
from metalloid.backends.registry import device_for, open_device
from metalloid.dispatch import ledger
from metalloid.dispatch.gathering import Gathering, listening, open_gatherings
from metalloid.driver.specialisation import Specialisation
from metalloid.errors import DispatchError, LimitError
from metalloid.ir.signature import Signature
from metalloid.runtime.binding import indirect
from metalloid.runtime.binding.buffers import Buffers
from metalloid.runtime.geometry import Geometry, Request, Size, read_size
from metalloid.runtime.objects import OBJECT_WORDS
from metalloid.runtime.parameters import Parameter, describe, list_parameters
from metalloid.runtime.sampler import Sampler, Samplers
from metalloid.runtime.texture import Textures, format_constants
from metalloid.targets import Target
from metalloid.wording import shown

if TYPE_CHECKING:
    from metalloid.backends.outcome import Outcome
    from metalloid.check.report import Report
    from metalloid.debug.trace import Trace
    from metalloid.dispatch.model import Likenesses
    from metalloid.ir.job import Stages
    from metalloid.profile.report import Profile
    from metalloid.targets.occupancy import Demand, Occupancy

_MOST_PLANS = 256
_LARGE_GRID = (1 << 20, 1, 1)


class CallOptions(TypedDict, total=False):
    """The keywords of `Kernel.__call__`, for the methods that take them too."""

    grid: Size | None
    threadgroups: Size | None
    threadgroup: Size | None
    buffers: Mapping[Any, Any] | None
    textures: Sequence[Any] | Mapping[Any, Any] | None
    samplers: Sequence[Sampler] | Mapping[Any, Sampler] | None
    threadgroup_memory: Size | Mapping[Any, int] | None
    timeout: float | None


class Kernel:
    """One kernel of a library, with its function constants fixed. Call it to dispatch it."""

    def __init__(self, specialisation: Specialisation, target: Target, guards: bool, device: str, tf32: bool) -> None:
        self._specialisation = specialisation
        self._device = open_device(device, specialisation, DeviceOptions(guards, tf32))
        self._program = program = self._device.code.outline
        self._target = target
        self._guards = guards
        self._tf32 = tf32
        _check_indices(program.signature, target)
        self._geometry = Geometry(program, target)
        self._buffers = indirect.buffers_of(program)
        self._buffers.accept_arrays_of(self._device.gpu_index)
        self._is_indirect = type(self._buffers) is not Buffers
        self._textures = Textures(program.signature)
        self._samplers = Samplers(program.signature)
        self._binds_images = bool(self._textures or self._samplers)
        roles = [parameter.role for parameter in program.signature.parameters]
        self._object_words = OBJECT_WORDS * (len(roles) + roles.count("texture"))  # Texels are objects of their own.
        self._memory_starts = [position * OBJECT_WORDS for position in self._geometry.memory_positions]
        self._plans: dict[Request, Launch] = {}
        self._by_formats: dict[object, Kernel] = {}
        self._loaded: dict[Hashable, Any] = {}
        self._likenesses: Likenesses | None = None
        self._entry = ledger.enter_kernel(self.name, program.signature.place.file, program.signature.place.line)
        self._thread_limit = 0
        if self._device.code.is_new and self._can_compile_ahead:
            with suppress(DispatchError, LimitError):
                self._device.guess(*self._typical_dispatch(None))

    @property
    def name(self) -> str:
        return self._program.signature.name

    @property
    def std(self) -> str:
        """The language version, which tells the variant of a library that has several."""
        return self._specialisation.module.language.standard

    @property
    def device(self) -> str:
        """Where it runs: "cpu", or an NVIDIA GPU such as "cuda:0"."""
        return self._device.name

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The buffers in order of their indices, and then the other things that a dispatch binds."""
        return list_parameters(self._program.signature, self._program.traits.written_parameters)

    @property
    def thread_execution_width(self) -> int:
        return self._target.simd_width

    @property
    def max_total_threads_per_threadgroup(self) -> int:
        """The target's limit, or a lower one that a model of the kernel's registers expects. Only the first raises."""
        self._thread_limit = self._thread_limit or self._find_thread_limit()
        return self._thread_limit

    @property
    def static_threadgroup_memory_length(self) -> int:
        return self._program.traits.static_threadgroup_bytes

    def __repr__(self) -> str:
        return f"<metalloid.Kernel {self.name}({', '.join(p.name for p in self.parameters)}) for {self._target.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._specialisation, self._target, self._guards, self.device, self._tf32)

    def __call__(
        self,
        *arguments: Any,
        grid: Size | None = None,
        threadgroups: Size | None = None,
        threadgroup: Size | None = None,
        buffers: Mapping[Any, Any] | None = None,
        textures: Sequence[Any] | Mapping[Any, Any] | None = None,
        samplers: Sequence[Sampler] | Mapping[Any, Sampler] | None = None,
        threadgroup_memory: Size | Mapping[Any, int] | None = None,
        timeout: float | None = None,
    ) -> None:
        """Runs the kernel, and returns when it has finished.

        `arguments` are the buffers in order of their indices, and `buffers` gives them by name or index.
        `textures` and `samplers` are given in either way.
        `grid` counts threads and `threadgroups` counts groups: pass one of them. `threadgroup_memory` holds
        the bytes of each `[[threadgroup(i)]]` parameter. `timeout` is in seconds.
        """
        request, objects, owners = self._bind(
            arguments, grid, threadgroups, threadgroup, buffers, textures, samplers, threadgroup_memory, timeout
        )
        if open_gatherings and (gatherings := listening()):
            outcome = self._observe(gatherings, request, objects, owners, timeout)
        else:
            outcome = self._run(request, objects, owners, timeout)
        if outcome is not None:
            self._report(outcome, timeout)

    def check(
        self,
        *arguments: Any,
        checks: str | Iterable[str] | None = None,
        skip: str | Iterable[str] = (),
        warnings_as_errors: bool = False,
        sample: int | None = None,
        suppressions: str | os.PathLike[str] | None = None,
        thorough: bool = False,
        **options: Unpack[CallOptions],
    ) -> "Report":
        """Runs the kernel as a call does, and reports what is wrong with it.

        What a call would raise as `LimitError` or `KernelError` is a finding. The named options are those of
        `metalloid.checking`.
        """
        import metalloid.check.checking as checking

        instrument, report = checking.prepare(checks, skip, warnings_as_errors, sample, suppressions, thorough)
        self._watch(Gathering(instrument, report._gather), arguments, options)
        return report

    def profile(self, *arguments: Any, exact: bool = False, **options: Unpack[CallOptions]) -> "Profile":
        """Runs the kernel as a call does, counts what it does, and estimates what that would cost on its target.

        With `exact`, the addresses of all accesses are looked at, and not only those of a sample of threadgroups.
        """
        from metalloid.profile.instrument import ProfileInstrument
        from metalloid.profile.report import Profile

        profile = Profile()
        own = Gathering(ProfileInstrument(bool(exact)), profile._gather)
        self._watch(own, arguments, options)
        return profile

    def trace(self, *arguments: Any, **options: Unpack[CallOptions]) -> "Trace":
        """Runs the kernel as a call does, and keeps a copy of its inputs, so that any thread can be replayed."""
        from metalloid.debug.instrument import own_block

        own, traces = own_block()
        self._watch(own, arguments, options)
        return traces[0]

    def prepare(self, threadgroup: Size | None = None) -> None:
        """Begins to compile for such threadgroups on another core, and returns at once. A dispatch waits for it."""
        self._expect(*self._typical_dispatch(threadgroup))

    def occupancy(
        self, threadgroup: Size | None = None, *, threadgroup_memory: Size | Mapping[Any, int] | None = None
    ) -> "Occupancy":
        """A model of how many threads the target runs at once in such threadgroups, and of what limits them."""
        from metalloid.targets.occupancy import occupancy

        _, size = self._typical_dispatch(threadgroup)
        lengths = () if threadgroup_memory is None else self._geometry.read_lengths(threadgroup_memory)
        self._geometry.check_lengths(lengths)
        return occupancy(self._demand(sum(lengths)), math.prod(size), self._target)

    def stages(
        self,
        *,
        threadgroup: Size | None = None,
        machine: str | None = None,
        mode: str = "plain",
        every_pass: bool = False,
    ) -> "Stages":
        """The kernel's code after each stage of compilation, in order, for a dispatch of whole threadgroups.

        "ir" is what one thread does, and "asm" is the machine code, or "ptx" for an NVIDIA GPU. The other names may
        change between releases. `machine` names a processor other than the kernel's device, such as "avx512",
        "aarch64" or "sm_90", which need not be at hand. `mode` is "plain", "checked", "screened", "profiled" or
        "covered".
        `every_pass` adds the code after each pass. The result's `seconds` has the time that each pass took.
        """
        grid, size = self._typical_dispatch(threadgroup)
        if mode != "plain":
            from metalloid.runtime.modes import instrumented_job

            code, job = instrumented_job(mode, self._specialisation, grid, size, machine)
            return code.stages(job, bool(every_pass))
        device = self._device if machine is None else device_for(machine, self._specialisation, self._device.options)
        return device.code.stages(device.job(grid, size, machine), bool(every_pass))

    def _typical_dispatch(self, threadgroup: Size | None) -> tuple[Dim3, Dim3]:
        """A grid of whole threadgroups and their size, which is chosen as for a large grid unless it is given."""
        if size := read_size("threadgroup", threadgroup):
            return self._geometry.resolve(None, (1, 1, 1), size)
        return self._geometry.resolve(_LARGE_GRID, None, None)

    def _find_thread_limit(self) -> int:
        from metalloid.profile.footprint import demand_of
        from metalloid.profile.jobs import MeasureFootprint
        from metalloid.targets.hardware import hardware_of
        from metalloid.targets.occupancy import pipeline_limit

        hardware, most = hardware_of(self._target), self._geometry.max_threads
        if not hardware.registers_limit_threadgroups:
            return most
        demand = demand_of(self._program, self._specialisation.compile_habitually(MeasureFootprint()))
        return min(pipeline_limit(demand, hardware), most)

    @property
    def _can_compile_ahead(self) -> bool:
        """An instrument needs other code, and so does each set of pixel formats."""
        return not (self._textures or (open_gatherings and listening()))

    def _expect(self, grid: Dim3, threadgroup: Dim3) -> None:
        """Begins to compile for a dispatch that will soon come."""
        if all(grid) and self._can_compile_ahead:
            self._device.expect(grid, threadgroup)

    def _force_gang_width(self, width: int | None) -> None:
        """For tests and benchmarks: fixes the width of a gang, where the kernel cannot tell."""
        self._device.options = self._device.options._replace(gang_width=width)
        self._plans.clear()
        self._by_formats.clear()

    def _bind(
        self,
        arguments: Sequence[Any],
        grid: Size | None = None,
        threadgroups: Size | None = None,
        threadgroup: Size | None = None,
        buffers: Mapping[Any, Any] | None = None,
        textures: object = None,
        samplers: object = None,
        threadgroup_memory: object = None,
        timeout: float | None = None,
    ) -> tuple[Request, list[int], list[object]]:
        """Reads a call's arguments: its sizes, the words of its objects, and the owners that keep those alive."""
        objects = [0] * self._object_words
        owners: list[object] = []
        whole_references = self._buffers.bind(arguments, buffers, objects, owners)
        if self._binds_images or textures is not None or samplers is not None:
            self._textures.bind(() if textures is None else textures, objects, owners)
            self._samplers.bind(() if samplers is None else samplers, objects, owners)
        lengths = () if threadgroup_memory is None else self._geometry.read_lengths(threadgroup_memory)
        if lengths:
            for start, length in zip(self._memory_starts, lengths, strict=True):
                objects[start + 1] = objects[start + 2] = length
        if timeout is not None and not (isinstance(timeout, float | int | numbers.Real) and timeout >= 0):
            raise DispatchError(f"timeout= takes a number of seconds, 0 or more, or None; not {shown(timeout)}")
        request = (
            read_size("grid", grid),
            read_size("threadgroups", threadgroups),
            read_size("threadgroup", threadgroup),
            lengths,
            whole_references,
        )
        return request, objects, owners

    def _run(
        self, request: Request, objects: list[int], owners: list[object], timeout: float | None
    ) -> "Outcome | None":
        kernel = self._for_formats(owners) if self._binds_images or self._is_indirect else self
        outcome = (kernel._plans.get(request) or kernel._plan(request))(objects, owners, timeout)
        if self._is_indirect:
            indirect.finish(owners)
        return outcome

    def _watch(self, own: Gathering, arguments: Sequence[Any], options: CallOptions) -> None:
        """A call inside a block of its own."""
        bound, timeout = self._bind(arguments, **options), options.get("timeout")
        if outcome := self._observe([own, *listening()], *bound, timeout):
            self._report(outcome, timeout)

    def _observe(
        self,
        gatherings: list[Gathering],
        request: Request,
        objects: list[int],
        owners: list[object],
        timeout: float | None,
    ) -> "Outcome | None":
        # Plain runs do without these. This form of import costs a warm dispatch the least.
        import metalloid.dispatch.audience as audiences
        import metalloid.dispatch.model as model

        self._entry.dispatches += 1
        audience, code, words = audiences.Audience(gatherings), self._specialisation, objects.copy()
        with self._device.on_host(words, owners):
            lengths = self._buffers.bound_lengths(words, owners)
            self._likenesses = self._likenesses or model.Likenesses(code.outline)
            bindings, recalled = self._likenesses.read(request, words, lengths)
            unsized = code, self._target, bindings, owners, words != objects, self._loaded, timeout
            try:
                dispatch = model.Dispatch(*unsized, *self._geometry.settle(request))
                dispatch.recalled = recalled
                outcome = audience.run(dispatch)
            except LimitError as error:
                if audience.refuse(model.Dispatch(*unsized), error):
                    return None
                raise
        if audience.lead is None:
            return self._run(request, objects, owners, timeout)
        indirect.finish(owners)
        return outcome

    def _demand(self, dynamic_bytes: int) -> "Demand":
        from metalloid.profile.footprint import demand_of, footprint_of

        return demand_of(self._program, footprint_of(self._specialisation), dynamic_bytes)

    def _for_formats(self, owners: list[object]) -> "Kernel":
        """The same kernel for just the pixel formats at hand, which compiles and runs several times faster."""
        constants = format_constants(owners)
        if not constants or self._device.prefers_saved_code:
            return self
        if constants not in self._by_formats:
            specialisation = self._specialisation.with_constants(dict(constants))
            kernel = Kernel(specialisation, self._target, self._guards, self.device, self._tf32)
            kernel._device.options = self._device.options
            self._by_formats[constants] = kernel
        return self._by_formats[constants]

    def _plan(self, request: Request) -> Launch:
        self._entry.dispatches += 1  # A warm dispatch is not counted, since that would cost time.
        threads, group, lengths, whole_references = self._geometry.settle(request)
        launch = self._device.plan(threads, group, lengths, whole_references) if all(threads) else lambda *_: None
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[request] = launch
        return launch

    def _report(self, outcome: "Outcome", timeout: float | None) -> None:
        from metalloid.dispatch.faults import fault_warning, stop_error, warn_at_origin  # Most programs never need it.

        if outcome.stop is not None:
            raise stop_error(self._program, outcome, timeout, with_faults=self._guards)
        if outcome.faults and self._guards:
            warn_at_origin(fault_warning(self._program, outcome.faults))


def _check_indices(signature: Signature, target: Target) -> None:
    table_sizes = {
        "buffer": target.max_buffers,
        "threadgroup": target.max_threadgroup_buffers,
        "texture": target.max_textures,
        "sampler": target.max_samplers,
    }
    for parameter in signature.parameters:
        size = table_sizes.get(parameter.role)
        if size is not None and parameter.enabled and not parameter.is_staged and (parameter.index or 0) >= size:
            raise LimitError(
                f"{describe(parameter)}: {target.device_name} has indices 0 to {size - 1} only", subject=signature.name
            )


def _reduce_specialisation(code: Specialisation) -> tuple[Any, ...]:
    from metalloid.runtime.modules import Module
    from metalloid.runtime.mtllib.reading import unpickle_specialisation
    from metalloid.runtime.mtllib.writing import pack

    assert isinstance(code.module, Module)
    return unpickle_specialisation, (pack([code.module], {code.name}), code.name, code.constants, code.settings)


copyreg.pickle(Specialisation, _reduce_specialisation)
