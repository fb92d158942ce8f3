"""The HTML pages in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import metalloid

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = """</td></title></svg><img src=x onerror="document.title='run'"><script>document.title='run'</script>&amp;"""
SOURCE = f"""
kernel void k(device float* x, uint id [[thread_position_in_grid]]) {{
    x[id * 64] *= 2;  // {HOSTILE} \u202e{"wide" * 100}
}}
"""
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"),
    *["--no-sandbox"] * (os.geteuid() == 0),
)

# Each page lies in a narrow frame, without its policy, so that anything which it let through would run.
PROBE = """
const channels = (color) => color.match(/[\\d.]+/g).map(Number);
function ground(element) {
    if (!element) return [255, 255, 255];
    const [r, g, b, alpha = 1] = channels(getComputedStyle(element).backgroundColor);
    if (alpha == 1) return [r, g, b];
    return ground(element.parentElement).map((each, at) => each + ([r, g, b][at] - each) * alpha);
}
const light = (rgb) =>
    0.05 + [0.2126, 0.7152, 0.0722].reduce((sum, part, at) => sum + part * (rgb[at] / 255) ** 2.2, 0);
function contrast(element) {
    const ratio = light(channels(getComputedStyle(element).color)) / light(ground(element));
    return Math.max(ratio, 1 / ratio);
}
const all = (page, selector) => [...page.querySelectorAll(selector)];
onload = () => document.body.textContent = JSON.stringify(all(document, "iframe").map(({contentDocument: page}) => ({
    title: page.title,
    text: page.body.textContent,
    foreign: page.querySelectorAll("img, script, link, [src], [href]").length,
    ground: light(ground(page.body)),
    contrast: Math.min(...all(page, "h1, h2, h3, p, td, th, span, mark").map(contrast)),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    charts: all(page, "svg polyline, .bar.top").filter((each) => each.getBoundingClientRect().width > 50).length,
})));
"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    path = tmp_path_factory.mktemp("pages") / "<img src=x> & '.metal"
    path.write_text(SOURCE)
    kernel, x = metalloid.load(path).kernel("k"), np.ones(1 << 22, np.float32)
    profile = kernel.profile(x, grid=1 << 16)
    results = profile, metalloid.compare(profile, **{HOSTILE: profile}), kernel.check(x[:8], grid=2)
    return [each.to_html() for each in results]


def probed(probe, frames, folder, is_dark):
    """What a script in a page around the frames leaves as its body, in JSON."""
    harness = folder / "harness.html"
    harness.write_text(
        f'<meta charset="utf-8"><meta name="color-scheme" content="light dark"><script>{probe}</script>{frames}'
    )
    options = f"--user-data-dir={folder / 'browser'}", f"--blink-settings=preferredColorScheme={int(not is_dark)}"
    command = [BROWSER, *FLAGS, *options, "--dump-dom", harness.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))


@pytest.mark.skipif(BROWSER is None, reason="there is no chromium on PATH")
@pytest.mark.parametrize("is_dark", [False, True], ids=["light", "dark"])
def test_in_a_browser(pages, tmp_path, is_dark):
    bare = (re.sub("<meta http-equiv.*", "", page) for page in pages)
    frames = "".join(f'<iframe width="420" srcdoc="{html.escape(page)}"></iframe>' for page in bare)
    seen = probed(PROBE, frames, tmp_path, is_dark)
    assert [each["charts"] for each in seen] == [3, 6, 0]
    for each in seen:
        assert HOSTILE in each["text"] and "<img src=x> & '.metal" in each["text"] and "\u202e" not in each["text"]
        assert each["title"] != "run" and each["foreign"] == each["overflow"] == 0
        assert (each["ground"] < 0.2) == is_dark and each["contrast"] >= 4.5


def test_no_page_may_load_anything(pages):
    assert all("default-src 'none'" in page and "<script" not in page for page in pages)
