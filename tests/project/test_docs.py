"""Runs the examples in the README and the docs, and holds them to the output that is shown after them."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import metalloid

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:```(text|llvm)\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)
SERIAL_NUMBER = re.compile(r"\.\d+")
INSTALLATION = re.compile(r"python3 -m venv \.venv && \.venv/bin/pip install [^&]*&& |\.venv/bin/")


def examples():
    for page in PAGES:
        for number, (language, code, form, output) in enumerate(EXAMPLE.findall(page.read_text())):
            code = INSTALLATION.sub("", code)
            # Other shell commands run the tests or the benchmarks.
            if language == "python" or re.search(r"^metalloid ", code, re.MULTILINE):
                yield pytest.param(language, code, form, output, id=f"{page.name}-{number}")


def run(*command, statuses=(0,)):
    environment = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode in statuses and not done.stderr, done.stderr
    return done.stdout


def pattern(shown):
    """`[...]` stands for text that is left out."""
    return ".*?".join(map(re.escape, shown.split("[...]")))


def assert_is_excerpt(shown, printed):
    """Of IR: the lines come in this order, with others between them. Values and blocks may have other numbers."""
    remaining = iter(SERIAL_NUMBER.sub("", printed).splitlines())
    for line in SERIAL_NUMBER.sub("", shown).splitlines():
        assert any(re.fullmatch(pattern(line), each) for each in remaining), f"no {line!r} in\n{printed}"


@pytest.mark.parametrize(("language", "code", "form", "output"), list(examples()))
def test_example(language, code, form, output):
    if language == "python":
        printed = run(sys.executable, "-c", code)
    elif output.startswith("error["):
        printed = run("sh", "-c", code, statuses=(0, 1))
    else:
        printed = run("sh", "-ec", code)
    if form == "llvm":
        assert_is_excerpt(output, printed)
    elif "[...]" in output:
        assert re.fullmatch(pattern(output), printed, re.DOTALL), printed
    elif output:
        assert printed == output


@pytest.mark.parametrize("page", ["tutorial.md", "internals.md"])
def test_the_kernel_that_is_shown_is_the_one_that_runs(page):
    assert f"```metal\n{(ROOT / 'examples/clip.metal').read_text()}```" in (ROOT / "docs" / page).read_text()


def test_the_mandelbrot_example_draws_a_symmetric_set():
    rows = run(sys.executable, "examples/mandelbrot.py").splitlines()
    assert "@" * 50 in rows[15]
    assert [row.count("@") for row in rows] == pytest.approx([row.count("@") for row in reversed(rows)], abs=1)
    assert "@" not in rows[0]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    """The file and the anchor of each."""
    found = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`.*?`", "", prose(page), flags=re.DOTALL))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(file.name, anchor) for file, anchor in links(page) if anchor and anchor not in anchors(file)] == []


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page.resolve() not in listed] == []


def test_the_api_page_has_every_public_name():
    named = set(re.findall(r"`(?:metalloid\.)?(\w+)", (ROOT / "docs/api.md").read_text()))
    assert [name for name in metalloid.__all__ if name not in named] == []
