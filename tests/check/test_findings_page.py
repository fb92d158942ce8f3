"""Runs the faulty and the corrected kernels of `docs/findings.md`."""

import json
import re
from pathlib import Path

import pytest

from metalloid.check.kinds import KINDS
from metalloid.cli import main

PAGE = (Path(__file__).parents[2] / "docs" / "findings.md").read_text()
SECTIONS = dict(re.findall(r"^## `(.*?)`$(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL))
EXAMPLES = [
    pytest.param(kind, diff, id=kind)
    for kind, text in SECTIONS.items()
    for diff in re.findall(r"```diff\n(.*?)```", text, re.DOTALL)
]


def test_every_kind_has_an_example():
    in_python = {kind for kind, text in SECTIONS.items() if "```python" in text}  # The test of all pages runs these.
    assert {example.id for example in EXAMPLES} | in_python == set(KINDS)


@pytest.mark.parametrize(("kind", "diff"), EXAMPLES)
def test_example(kind, diff, tmp_path, capsys):
    def check(side):
        arguments, *lines = (line[1:] for line in diff.splitlines() if line[0] in f" {side}")
        (tmp_path / "k.metal").write_text("\n".join(["#include <metal_stdlib>", "using namespace metal;", *lines]))
        options = "--format=json", "--warnings-as-errors", *arguments.split()[1:]
        status = main(["check", str(tmp_path / "k.metal"), *options])
        output, errors = capsys.readouterr()
        assert not errors
        return status, [finding["kind"] for finding in json.loads(output)["findings"]][:1]

    assert check("-") == (1, [kind])
    assert check("+") == (0, [])
