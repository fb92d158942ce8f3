"""Has LLVM optimise the lowered code and turn it into PTX, which NVIDIA's driver compiles for the GPU at hand."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from metalloid.backends.cuda.abi import SUPPORT_TYPES
from metalloid.backends.cuda.variant import VECTOR_BYTES, Variant
from metalloid.passes.bind_parameters import ENTRY
from metalloid.passes.llvm import ASSUMPTIONS, LlvmModule, initialise, set_unrolling, switched

_TRIPLE = "nvptx64-nvidia-cuda"
_PTX_VERSION = "+ptx81"
_UNROLL_THRESHOLD = 600
_FLUSHES_HALVES = re.compile(r"\.ftz(?=(\.NaN)?\.b?f16(x2)?\s)")
_NARROW_STORE = re.compile(r"(?<=\t)(st(?!\.param)[.\w:]*\.b(8|16)\s+\[[^]]*\],)([^;]*);")
_REGISTER_BITS = {"rs": 16, "r": 32, "rd": 64}


@cache
def _target_machine(machine: str) -> Any:
    initialise()
    llvm.set_option("metalloid", "-nvptx-short-ptr")
    return llvm.Target.from_triple(_TRIPLE).create_target_machine(machine, _PTX_VERSION, opt=3)


def _entry(name: str, variant: Variant, dispatch_bytes: int) -> str:
    dispatch = f'ptr byval([{dispatch_bytes} x i8]) align {VECTOR_BYTES} "nvvm.grid_constant" %dispatch'
    attributes = " ".join((*ASSUMPTIONS, f'"nvvm.maxntid"="{variant.block_threads}"'))
    return (
        f"define ptx_kernel void @{name}({dispatch}) {attributes} {{\n call void @{ENTRY}(ptr %dispatch)\n ret void\n}}"
    )


def _run_passes(code: Any, machine: Any) -> None:
    set_unrolling(_UNROLL_THRESHOLD)
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, tuning)
    with switched("disable-vector-combine", True, usual=False):  # it would take our wide loads apart
        passes.getModulePassManager().run(code, passes)


def optimise(text: str, entry: str, variant: Variant, dispatch_bytes: int) -> LlvmModule:
    machine, context = _target_machine(variant.machine), llvm.create_context()
    header = f'target triple = "{_TRIPLE}"\ntarget datalayout = "{machine.target_data}"\n'
    code = llvm.parse_assembly(header + text + _entry(entry, variant, dispatch_bytes), context)
    code.link_in(
        llvm.parse_assembly(header + SUPPORT_TYPES + Path(__file__).with_name("support.ll").read_text(), context)
    )
    for function in code.functions:
        if not function.is_declaration and function.name != entry:
            function.linkage = "internal"
    for variable in code.global_variables:
        if variable.is_declaration:  # the shared memory, whose size each launch gives
            variable.name, variable.linkage = "shared_memory", "external"
    code.verify()
    _run_passes(code, machine)
    return code


def emit_ptx(code: LlvmModule, variant: Variant) -> str:
    # LLVM takes the flushing of floats to mean halves too, whose denormals Apple's GPUs keep.
    ptx = _FLUSHES_HALVES.sub("", _target_machine(variant.machine).emit_assembly(code))
    return _NARROW_STORE.sub(_mask_stored_registers, ptx)


def _mask_stored_registers(store: re.Match[str]) -> str:
    """Told to store the low bits of a register that holds a float, NVIDIA's driver may convert the number instead."""
    head, stored_bits, masks = store[1], int(store[2]), list[str]()

    def masked(register: re.Match[str]) -> str:
        if (bits := _REGISTER_BITS[register[1]]) == stored_bits:
            return register[0]
        low = f"low{len(masks)}"
        masks.append(f".reg .b{bits} {low}; and.b{bits} {low}, {register[0]}, {(1 << stored_bits) - 1};")
        return low

    values = re.sub(r"%(rs|rd|r)\d+", masked, store[3])
    return f"{{ {' '.join(masks)} {head}{values}; }}" if masks else store[0]
