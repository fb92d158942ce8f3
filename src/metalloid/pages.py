"""What the checker's and the profiler's HTML pages share. A page has no script, and loads nothing."""

from html import escape

_STYLE = """
:root { color-scheme: light dark; --ground: #fff; --panel: #f4f5f7; --ink: #1c2128; --faint: #59636e; --rule: #d5d9e0;
  --accent: #0b62c4; --heat: 255 120 30; --error: #c4202c; --warning: #8a5a00; --clean: #18753a; }
@media (prefers-color-scheme: dark) { :root { --ground: #11151b; --panel: #1b212a; --ink: #e4e9f0; --faint: #9ca7b4;
  --rule: #333c48; --accent: #6cb2ff; --heat: 200 80 10; --error: #ff8a85; --warning: #e8b640; --clean: #62cf7e; } }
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


def text(value: object) -> str:
    """Users' text stays text. Letters that would reorder or hide their neighbours are replaced."""
    return escape("".join(each if each.isprintable() or each == "\t" else "\ufffd" for each in str(value)))


def page(title: str, body: str, style: str = "") -> str:
    """`body` is HTML, and `title` is not."""
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">\n"""
        f"<title>{text(title)}</title>\n<style>{_STYLE}{style}</style>\n</head>\n<body>\n{body}\n</body>\n</html>"
    )
