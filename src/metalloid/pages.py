"""What our HTML pages share. A page loads nothing, and runs no script but the one that it is given."""

import re
import zlib
from abc import ABC, abstractmethod
from base64 import b64encode
from hashlib import sha256
from html import escape
from typing import NamedTuple

_LIGHT = """color-scheme: light; --ground: #fff; --panel: #f4f5f7; --ink: #1c2128; --faint: #59636e; --rule: #d5d9e0;
  --accent: #0b62c4; --heat: 255 120 30; --error: #c4202c; --warning: #8a5a00; --clean: #18753a;"""
_DARK = """color-scheme: dark; --ground: #11151b; --panel: #1b212a; --ink: #e4e9f0; --faint: #9ca7b4; --rule: #333c48;
  --accent: #6cb2ff; --heat: 200 80 10; --error: #ff8a85; --warning: #e8b640; --clean: #62cf7e;"""
_STYLE = """
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 1.5rem; max-width: 76rem; background: var(--ground); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin: 0; } h2 { font-size: 1.15rem; margin: 1.6rem 0 .5rem; }
h3 { font-size: .9rem; margin: 0 0 .5rem; }
p { margin: .35rem 0; } a { color: var(--accent); } small, .faint { color: var(--faint); }
code, .source td { font: 12.5px/1.5 ui-monospace, Menlo, "DejaVu Sans Mono", monospace; }
.panel { background: var(--panel); border-radius: 8px; padding: .8rem 1rem; min-width: 0; }
.wide { overflow-x: auto; overflow-wrap: normal; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th { color: var(--faint); font-size: .8rem; font-weight: 500; }
th, td { padding: .12rem .5rem; text-align: right; white-space: nowrap; }
.text { text-align: left; white-space: normal; }
.source td { padding-block: 0; vertical-align: top; }
.source .text { white-space: pre-wrap; overflow-wrap: anywhere; width: 100%; min-width: 22rem; tab-size: 4; }
.error { color: var(--error); } .warning { color: var(--warning); } .clean { color: var(--clean); }
"""
_UNDO_NOTEBOOK = "h1, h2, h3, p, table, tbody, tr, th, td, mark, code { all: revert; }"
_SELECTORS = re.compile(r"[^{}]+(?={)")


def text(value: object) -> str:
    """Users' text stays text. Letters that would reorder or hide their neighbours are replaced."""
    return escape("".join(each if each.isprintable() or each == "\t" else "\ufffd" for each in str(value)))


class Page(NamedTuple):
    title: str
    body: str
    """HTML, which the title is not."""
    style: str = ""
    """Rules with plain selectors."""
    script: str = ""

    def document(self) -> str:
        policy, script = "default-src 'none'; style-src 'unsafe-inline'", ""
        if self.script:
            policy += f"; script-src 'sha256-{b64encode(sha256(self.script.encode()).digest()).decode()}'"
            script = f"<script>{self.script}</script>\n"
        return (
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
            f"<title>{text(self.title)}</title>\n<style>{_colors(':root')}{_STYLE}{self.style}</style>\n</head>\n"
            f"<body>\n{self.body}\n{script}</body>\n</html>"
        )

    def fragment(self) -> str:
        """For a notebook, whose outputs all share one document: no rule reaches outside the fragment's own element."""
        rules = _UNDO_NOTEBOOK + _STYLE + self.style + "body { margin: 0; padding: 1rem; }"
        name = f"metalloid-{zlib.crc32(rules.encode()):08x}"
        root = f".{name}" * 3  # outweighs the notebook's rules for tables and headings

        def confine(selectors: re.Match[str]) -> str:
            each = (selector.strip() for selector in selectors[0].split(","))
            return "\n" + ", ".join(root if selector == "body" else f"{root} {selector}" for selector in each)

        themes = f"[data-jp-theme-light=true] {root} {{ {_LIGHT} }}\n[data-jp-theme-light=false] {root} {{ {_DARK} }}"
        style = f"{_colors(root)}\n{themes}{_SELECTORS.sub(confine, rules)}"
        # MathJax would take users' dollar signs for formulas.
        return f'<div class="{name} tex2jax_ignore mathjax_ignore"><style>{style}</style>\n{self.body}\n</div>'


class Viewable(ABC):
    """A result that a prompt or a failed assertion shows as its whole text, and a notebook as its page."""

    @abstractmethod
    def to_text(self) -> str: ...

    @abstractmethod
    def _page(self) -> Page: ...

    def to_html(self) -> str:
        """One page that needs no other file."""
        return self._page().document()

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self._page().fragment()


def _colors(selector: str) -> str:
    return f"{selector} {{ {_LIGHT} }}\n@media (prefers-color-scheme: dark) {{ {selector} {{ {_DARK} }} }}"
