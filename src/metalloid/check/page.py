"""A report as one HTML page."""

from collections.abc import Iterator

from metalloid.check.finding import Finding, marks, remarks
from metalloid.check.kinds import KINDS
from metalloid.check.summary import Summary
from metalloid.check.text import Mark
from metalloid.pages import Page, text

_STYLE = """
article { margin: 1rem 0; border-left: 4px solid var(--rule); } article h2 { margin: 0 0 .2rem; }
article:has(.error) { border-color: var(--error); } article:has(.warning) { border-color: var(--warning); }
.source { margin: .5rem 0; background: var(--ground); } .source th { padding-top: .4rem; }
mark { background: rgb(var(--heat) / .45); color: inherit; }
"""


def render_page(report: Summary) -> Page:
    summary, status = report.headline(), report.status
    parts = [f'<h1>metalloid check</h1><p class="{status}">{text(summary)}</p>', *map(_finding, report.findings)]
    if report.suppressed:
        parts += ["<details><summary>Suppressed findings</summary>", *map(_finding, report.suppressed), "</details>"]
    return Page(f"metalloid check: {summary}", "\n".join(parts), _STYLE)


def _finding(finding: Finding) -> str:
    rows = [row for mark in marks(finding) for row in _place(mark)]
    meaning = KINDS[finding.kind].meaning if finding.kind in KINDS else ""
    return (
        f'<article class="panel"><h2><span class="{finding.severity}">{finding.severity}[{text(finding.kind)}]</span> '
        f'{text(finding.message)}</h2><p class="faint">{text(meaning)}</p>'
        f'<div class="wide"><table class="source">{"".join(rows)}</table></div>'
        + "".join(
            f"<p><b>{title.title()}:</b> {'<br>'.join(map(text, words.splitlines()))}</p>"
            for title, words in remarks(finding)
        )
        + "</article>"
    )


def _place(place: Mark) -> Iterator[str]:
    heading = f"{place.place}: {place.label}" if place.label else place.place
    yield f'<tr><th class="text" colspan="2">{text(heading)}</th></tr>'
    if line := place.source_line:
        start = end = max(place.column - 1, 0)
        while end < len(line) and place.column and (end == start or line[end - 1 : end + 1].isidentifier()):
            end += 1
        marked = f"{text(line[:start])}<mark>{text(line[start:end])}</mark>{text(line[end:])}"
        yield f'<tr><td class="faint">{place.line}</td><td class="text">{marked}</td></tr>'
