"""Runs passes on the IR in each `.ll` file, and compares the result with the `.expected` file beside it.

A case's first lines are comments: what it shows, and then

    ; run: PIPELINE PASS...     the passes, in order, as that pipeline declares them
    ; parameters: ...           the kernel's, in Metal, if the usual ones will not do

Operations need no declarations. `pytest tests/passes --update-expected` writes the results: read them first.
"""

import dataclasses
import re
from functools import cache
from pathlib import Path

import pytest

import metalloid
from metalloid.analysis.traits import find_traits
from metalloid.backends.cpu import codegen as cpu
from metalloid.backends.cpu.machine import MACHINES
from metalloid.backends.cpu.variant import Variant
from metalloid.backends.cuda import codegen as cuda
from metalloid.backends.cuda import variant as cuda_variant
from metalloid.backends.cuda.settings import gpu_settings
from metalloid.check.compile import CHECKED, Checking
from metalloid.check.probes import Watch
from metalloid.coverage.compile import COVERED
from metalloid.ir.job import Input
from metalloid.ir.parser import parse
from metalloid.ir.printer import format_module
from metalloid.ir.program import Program, Settings
from metalloid.passes.pipeline import Stage
from metalloid.passes.stages import PREPARE
from metalloid.profile.compile import PROFILED, Profiling

FOLDER = Path(__file__).parent
USUAL_PARAMETERS = "device float* x, device int* y, constant uint& n"

FOUR_LANES = Variant(4, 4, (8, 1, 1), whole_rows=True, packed=True), MACHINES["avx2"]
WATCH = Watch(races=True, values=True, wraps=True, observed=(1, 2), marked=(), written=(1, 2))
PIPELINES = {
    "cpu": ((*PREPARE, *cpu.PLAIN), lambda given: cpu.CpuCompilation(given, *FOUR_LANES)),
    "checked": (CHECKED, lambda given: Checking(given, *FOUR_LANES, WATCH)),
    "profiled": (PROFILED, lambda given: Profiling(given, *FOUR_LANES)),
    "covered": (COVERED, lambda given: cpu.CpuCompilation(given, *FOUR_LANES)),
    "cuda": (
        (*PREPARE, *cuda.PIPELINE),
        lambda given: cuda.CudaCompilation(
            given._replace(settings=gpu_settings(given.settings)), cuda_variant.Variant(90, (48, 1, 1), inlined=0b100)
        ),
    ),
}


@cache
def translation_of(parameters):
    (module,) = metalloid.compile(f"kernel void k({parameters}) {{}}")._modules
    return module.translate("k", {})


def with_declarations(text):
    calls = re.findall(r"call (?:contract )?([^@\n]+) (@(?:mtl|llvm)\.[\w.]+)\(", text)
    return text + "".join(f"declare {result} {name}()\n" for name, result in {b: a for a, b in calls}.items())


def readable(text):
    """Without declarations and quotes. An operation's name loses its types, and keeps its detail."""

    def operation(match):
        types = r"^(void|i\d+|b?float|half|ptr( addrspace\d)?|[ ,])*"
        detail = re.sub(r"Shape.*low=(\d+), high=(\d+).*", r"\1..\2", re.sub(types, "", match[2]))
        return f"@{match[1]}[{detail}](" if detail else f"@{match[1]}("

    text = re.sub(r"^declare .*\n", "", text, flags=re.MULTILINE)
    return re.sub(r'@"(mtl\.\w+):([^"]*)"\(', operation, text).replace('"', "").replace("  {", " {")


def run(text):
    name, *names = re.search(r"^; run: (.*)", text, re.MULTILINE)[1].split()
    parameters = re.search(r"^; parameters: (.*)", text, re.MULTILINE)
    translation = translation_of(parameters[1] if parameters else USUAL_PARAMETERS)
    kernel = re.search(r"^define .*?@(\w+)", text, re.MULTILINE)[1]
    signature = dataclasses.replace(translation.signature, symbol=kernel)

    pipeline, start = PIPELINES[name]
    compilation = start(Input(dataclasses.replace(translation, signature=signature), Settings()))
    compilation.module = parse(with_declarations(text), kernel, lambda *_: None)
    compilation.program = Program("", (), signature, compilation.settings, find_traits(compilation.module, signature))
    passes = {each.name: each for stage in reversed(pipeline) for each in reversed(stage.passes)}
    before = format_module(compilation.module)
    compilation.run((Stage("case", None, *tuple(passes[each] for each in names)),))
    after = format_module(compilation.module)
    assert after != before, "the case shows nothing"
    return readable(after)


@pytest.mark.parametrize("case", sorted(FOLDER.rglob("*.ll")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_pass(case, request):
    result, expected = run(case.read_text()), case.with_suffix(".expected")
    if request.config.getoption("update_expected"):
        expected.write_text(result)
    assert result == expected.read_text()
