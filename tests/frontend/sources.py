"""Takes a piece of Metal through the front end alone."""

import pytest

from metalloid import frontend
from metalloid.errors import CompileError, Diagnostic
from metalloid.ir.signature import Translation

# One line, so that the piece starts on line 2.
HEADER = "#include <metal_stdlib>\nusing namespace metal; "


def unit_of(text: str, **options) -> frontend.Unit:
    return frontend.preprocess((HEADER + text).encode(), "test.metal", frontend.Options(**options))


def translate(text: str, name: str = "k", constants=None, **options) -> Translation:
    return frontend.translate(unit_of(text, **options), name, constants or {})


def refusal(text: str, **options) -> tuple[Diagnostic, ...]:
    with pytest.raises(CompileError) as caught:
        unit = unit_of(text, **options)
        for name in frontend.survey(unit).names:
            frontend.translate(unit, name, {})
    return caught.value.diagnostics
