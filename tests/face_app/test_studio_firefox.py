"""The studio's main flows in stock Firefox, which Playwright cannot drive."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from tests import browser, firefox, processes, samples

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not firefox.PROGRAM, reason="This needs `firefox-esr` on the PATH.")]


def shown(page, name):
    page.find("body:has(#status.ready):not(:has([aria-busy=true]))")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(page.read(f"#{name}", "src").partition(",")[2]))))


def check_download_against_command(page, command, folder):
    def saved(button, name):
        page.click(button)
        path = folder / name
        processes.wait_for(lambda: path.exists() and path.stat().st_size and not any(folder.glob("*.part")))
        return path

    page.click("#copy")
    line = page.read("#command-dialog[open] textarea", "value")
    for number in range(page.read("#command-files", "childElementCount")):
        saved(button := f"#command-files :nth-child({number + 1})", page.read(button, "textContent"))
    page.click("#close-command")
    downloaded = saved("#download", output := line.split()[-1]).rename(folder / "downloaded")
    command(line.removeprefix("faces "))
    assert (folder / output).read_bytes() == downloaded.read_bytes()
    return line


@pytest.fixture
def page(studio, tmp_path):
    with firefox.opened(studio.url, tmp_path) as opened:
        yield opened


def test_both_tabs_from_a_file_through_a_reload_to_a_download(page, command, tmp_path):
    shown(page, "after")
    page.choose("#target-file", samples.save(browser.couple(), tmp_path / "in/two.png"))
    page.click("#picker[open] [aria-label='Face 2']")
    states = [shown(page, "after")]
    for selector, *places in (".donor canvas", browser.HAIR), ("#shape [name=smiling]", (0.5, 0.5), (0.2, 0.5)):
        page.drag(selector, *places)
        states.append(shown(page, "after"))
        assert (states[-1] != states[-2]).any()
    page.send("Refresh")
    np.testing.assert_array_equal(shown(page, "after"), states[2])
    page.click("#undo")
    np.testing.assert_array_equal(shown(page, "after"), states[1])
    assert "hair=face-2.jpg --face 2" in check_download_against_command(page, command, tmp_path)

    page.click("#sketch-tab")
    page.choose("#start-file", samples.ROOT / "docs/sketch.png")
    for selector in "#page", "#pen-canvas":
        before = shown(page, "face")
        page.drag(selector, (0.3, 0.3), (0.35, 0.35), (0.4, 0.45))
        assert (shown(page, "face") != before).any()
        page.click("[data-pen=pen]")
    assert "--keep-frame" in check_download_against_command(page, command, tmp_path)
