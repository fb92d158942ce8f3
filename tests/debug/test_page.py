"""The page, in a real browser."""

import html
import re

import numpy as np
import pytest

import metalloid
from tests.profile.test_pages import BROWSER, HOSTILE, probed

SOURCE = f"""using namespace metal;
kernel void k(device const float* __proto__, device float* out, texture2d<float> image,
    uint id [[thread_position_in_grid]]) {{
    float sum = 0;  // {HOSTILE} \u202e{"wide" * 100}
    for (uint i = 0; i < 3; i++) sum += __proto__[id + i];
    if (id < 30) out[id] = sum + image.read(uint2(1)).g;
}}
"""
# The page keeps its policy, so the probe works from a frame around it.
PROBE = """onload = () => {
    const page = frames[0].document, text = (id) => page.getElementById(id).innerText, seen = {};
    const canvas = page.querySelectorAll("canvas")[1], box = canvas.getBoundingClientRect();
    const click = (at) => canvas.dispatchEvent(
        new MouseEvent("click", {clientX: box.left + (at + 0.5) * box.width / 32, clientY: box.top + 3}));
    click(31);
    seen.unwritten = text("origin");
    click(5);
    seen.origin = text("origin"), seen.thread = page.getElementById("thread").value, seen.last = text("variables");
    page.querySelectorAll("button")[0].click(), page.querySelectorAll("button")[0].click();
    page.querySelectorAll("button")[0].click();
    seen.earlier = text("variables"), seen.text = page.body.innerText, seen.title = page.title;
    seen.foreign = page.querySelectorAll("img, svg").length;
    seen.overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
    seen.ground = +getComputedStyle(page.body).backgroundColor.match(/\\d+/)[0];
    document.body.textContent = JSON.stringify(seen);
}"""


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    (path := tmp_path_factory.mktemp("page") / "<img src=x> & '.metal").write_text(SOURCE)
    values, image = np.arange(34, dtype=np.float32), np.ones((2, 2, 4), np.float32)
    return metalloid.load(path).kernel("k").trace(values, np.zeros(32, np.float32), textures=[image], grid=32)


@pytest.mark.skipif(BROWSER is None, reason="there is no chromium on PATH")
@pytest.mark.parametrize("is_dark", [False, True], ids=["light", "dark"])
def test_in_a_browser(trace, tmp_path, is_dark):
    frame = f'<iframe width="480" height="900" srcdoc="{html.escape(trace.to_html())}"></iframe>'
    seen = probed(PROBE, frame, tmp_path, is_dark)
    assert seen["unwritten"] == "out[31] = 0. Nothing wrote it." and seen["thread"] == "5,0,0"
    assert (
        "out[5] = 19 was written by thread (5, 0, 0)" in seen["origin"]
        and "__proto__[5:8], image[13]" in seen["origin"]
    )
    assert "sum = 18" in seen["last"] and "sum = 11" in seen["earlier"]
    assert HOSTILE in seen["text"] and "<img src=x> & '.metal" in seen["text"] and "\u202e" not in seen["text"]
    assert seen["title"] != "run" and seen["foreign"] == seen["overflow"] == 0 and (seen["ground"] < 50) == is_dark


def test_it_loads_nothing_and_keeps_out_of_a_notebook(trace):
    page = trace.to_html()
    assert "default-src 'none'" in page and page.count("<script") == 1 and "<img" not in page
    assert re.fullmatch(r'<iframe sandbox="allow-scripts" [^<>]*></iframe>', trace._repr_html_())
