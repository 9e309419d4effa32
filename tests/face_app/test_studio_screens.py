"""The studio on screens of every size, by mouse and by touch."""

import itertools
import re

import pytest

from tests import browser, samples
from tests.browser import NOSE, settled, share, shown, spot

pytestmark = pytest.mark.slow
PHONE = {"width": 360, "height": 740}
_BOXES = """(selector) => [...document.querySelectorAll(selector)].filter((own) => own.checkVisibility())
  .map((own) => [own.id || own.className, own.getBoundingClientRect().toJSON()])"""


def test_nothing_overlaps_and_a_phones_canvas_fills_its_width(page):
    sizes = (360, 740), (641, 900), (660, 400), (768, 1024), (800, 600), (900, 700), (1024, 768), (1440, 860)
    for (width, height), (tab, canvas) in itertools.product(sizes, [("parts", "#stage"), ("sketch", "#paper")]):
        page.set_viewport_size({"width": width, "height": height})
        page.click(f"#{tab}-tab")
        boxes = page.evaluate(_BOXES, "header > *, .panel, .stage, .tools, .views")
        for (one, a), (other, b) in itertools.combinations(boxes, 2):
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            assert min(across, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) < 1, (width, one, other)
        assert all(box["left"] >= 0 and box["right"] <= width for _, box in boxes), width
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator(canvas).bounding_box()["width"] > width * (0.9 if width < 400 else 0.3)


@pytest.mark.parametrize("screen", [PHONE, browser.TABLET])
def test_by_touch(chromium, studio, screen, tmp_path):
    def swipe(selector, *places):
        points = [dict(zip("xy", spot(page, selector, *place), strict=True)) for place in places]
        for kind, touches in ("Start", points[:1]), *(("Move", [point]) for point in points[1:]), ("End", []):
            page.wait_for_timeout(150)  # After a quick flick, Chromium takes the next tap for a stop.
            fingers.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})

    with browser.opened(chromium, studio.url, screen, has_touch=True, is_mobile=True) as page:
        fingers = page.context.new_cdp_session(page)
        page.set_input_files("#target-file", samples.save(browser.couple(), tmp_path / "two.png"))
        page.get_by_label("Face 2").tap()
        settled(page).touchscreen.tap(*spot(page, ".donor:nth-child(2) canvas", *NOSE))
        assert share(page, "nose") == 1
        swipe("#shares [name=nose]", (0.95, 0.5), (0.7, 0.5), (0.5, 0.5))
        assert 0.4 < share(page, "nose") < 0.6
        assert page.locator("#stage").bounding_box()["y"] >= 0  # The result stays in sight.
        swipe("#handle", (0.5, 0.3), (0.6, 0.3), (0.8, 0.3))
        assert 75 < int(re.search(r"--split: (\d+)", page.get_attribute("#stage", "style"))[1]) < 85
        page.tap("#sketch-tab")
        page.set_input_files("#start-file", samples.ROOT / "docs/sketch.png")
        for selector in "#page", "#pen-canvas":
            before = shown(page, "face")
            swipe(selector, (0.3, 0.3), (0.35, 0.35), (0.4, 0.45))
            assert (shown(page, "face") != before).any()
            page.tap("[data-pen=pen]")
        with page.expect_download() as download:
            page.tap("#download")
        assert download.value.suggested_filename == "face.png"
