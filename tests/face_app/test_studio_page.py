"""The studio's page in headless Chromium, against a real `faces studio`."""

import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from face_core.io import masks
from face_core.parts import FACE
from tests import browser, samples
from tests.browser import HAIR, NOSE, check_download_against_command, drag, settled, share, shown, spot, take

pytestmark = pytest.mark.slow
AWKWARD = "-<img src=x onerror=alert(1)> $(touch 'a') =é.jpg"


def test_a_photo_from_upload_to_download(page, command, tmp_path):
    turned = Image.fromarray(samples.portrait()).resize((1200, 1200)).crop((0, 0, 1200, 900))
    (exif := Image.Exif())[0x0112] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    photo = samples.save(np.rot90(np.asarray(turned)), tmp_path / "in" / AWKWARD, exif=exif, icc_profile=profile)
    page.set_input_files("#target-file", photo)
    page.get_by_text(AWKWARD, exact=True).wait_for()
    page.set_input_files("#donor-files", samples.save(samples.face(4), tmp_path / "in/face-2.jpg", format="PNG"))
    page.get_by_text("2-face-2.jpg").wait_for()
    untouched = shown(page, "view-photo")

    take(page, 2, HAIR)
    take(page, 3, NOSE)
    page.locator("#shares [name=nose]").fill("0.6")
    for _ in range(page.locator(".donor").count()):  # All the way round.
        page.get_by_role("button", name="Brows from").click()
    page.locator("#shape [name=big_lips]").fill("-0.7")
    page.click("[data-tool=correct]")
    page.select_option("#brush-class", label="Skin")
    drag(page, "#brush-canvas", (0.4, 0.28), (0.6, 0.28))
    page.click("[data-tool=paint]")
    page.select_option("#brush-class", label="Nose")
    drag(page, "#brush-canvas", (0.44, 0.62), (0.56, 0.62))
    assert shown(page, "view-edited")[317, 230] == FACE.names.index("nose")
    assert (shown(page, "view-photo") != untouched).mean() > 0.1

    line, result = check_download_against_command(page, command, tmp_path)
    for words in "brows=2-face-2.jpg", "--share nose=0.6", "--edit big_lips=-0.7", "--correct", "--paint":
        assert words in line
    assert result.size == (1200, 900) and result.info["icc_profile"] == profile
    assert not page.locator("img[src=x]").count()


def test_a_mask_with_undo_and_redo(page, command, tmp_path):
    target = np.kron(samples.face(1), np.ones((3, 4), np.uint8))
    page.set_input_files("#target-file", samples.save(target, tmp_path / "in/edited.png"))
    page.get_by_text("edited.png").wait_for()
    assert page.is_hidden("#view-photo")
    states = [shown(page, "view-edited")]
    for change in lambda: take(page, 1, HAIR), lambda: drag(page, "#shape [name=chubby]", (0.5, 0.5), (0.95, 0.5)):
        change()
        states.append(shown(page, "view-edited"))
        assert (states[-1] != states[-2]).any()
    assert (shown(page, "view-hard") != states[1]).any()
    page.click("#undo")  # A whole drag is one step.
    np.testing.assert_array_equal(shown(page, "view-edited"), states[1])
    page.keyboard.press("Control+z")
    np.testing.assert_array_equal(shown(page, "view-edited"), states[0])
    page.click("#copy")
    assert "Nothing is edited yet" in page.text_content("#action-messages .error")
    page.keyboard.press("Control+Shift+z")
    page.click("#redo")
    np.testing.assert_array_equal(shown(page, "view-edited"), states[2])
    assert page.is_disabled("#redo")
    line, result = check_download_against_command(page, command, tmp_path)
    assert (result.mode, result.size) == ("P", (1024, 768)) and line.endswith("-o new-edited.png")


def test_a_sketch_from_drawing_to_download(page, command, tmp_path):
    page.click("#sketch-tab")
    example = shown(page, "face")
    assert page.locator("#attributes input").count() == 12
    page.click("#clear")
    assert settled(page).is_hidden("#face") and "Draw a face" in page.text_content("#sketch-messages")
    angles = np.linspace(0, 2 * np.pi, 13)
    drag(page, "#pen-canvas", *zip(0.5 + 0.26 * np.cos(angles), 0.54 + 0.37 * np.sin(angles), strict=True), steps=2)
    outline = shown(page, "face")
    page.mouse.move(*spot(page, "#pen-canvas", 0.4, 0.73))
    page.mouse.down()
    page.mouse.move(*spot(page, "#pen-canvas", 0.6, 0.73))
    with_mouth = shown(page, "face")  # Before the pen is lifted.
    page.mouse.up()
    page.click("[data-pen=eraser]")
    drag(page, "#pen-canvas", (0.38, 0.73), (0.62, 0.73))
    np.testing.assert_array_equal(shown(page, "face"), outline)
    page.click("#undo")
    np.testing.assert_array_equal(shown(page, "face"), with_mouth)
    assert (outline != with_mouth).any() and (outline != example).any()

    page.locator("#attributes [name=male]").fill("-2.5")
    page.locator("#refine input").fill("0.35")
    line, result = check_download_against_command(page, command, tmp_path)
    assert "male=-2.5 --refine=0.35" in line
    np.testing.assert_array_equal(result, shown(page, "face"))


def test_a_fast_drag_drops_requests_and_ends_on_its_last_value(page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.locator("#shares [name=nose]").evaluate(
        """async (input) => {
          for (let step = 100; step > 40; step--) {
            input.value = step / 100;
            input.dispatchEvent(new Event("input"));
            if (step % 20 === 0) await new Promise(requestAnimationFrame);
          }
          input.dispatchEvent(new Event("change"));
        }"""
    )
    dragged = shown(page, "view-edited"), shown(page, "view-photo")
    assert sum(url.endswith("/masks") for url in asked) < 10
    page.click("#undo")
    assert (shown(page, "view-edited") != dragged[0]).any()
    page.locator("#shares [name=nose]").fill("0.41")
    np.testing.assert_array_equal(shown(page, "view-edited"), dragged[0])
    np.testing.assert_array_equal(shown(page, "view-photo"), dragged[1])


def test_errors_stand_beside_their_cause(page, tmp_path):
    (tmp_path / "notes.png").write_text("no picture")
    (tmp_path / "huge.png").write_bytes(bytes(33 << 20))
    noise = samples.save(np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8), tmp_path / "<b>.png")
    good = samples.save(samples.face(2), tmp_path / "good.png")
    page.set_input_files("#donor-files", [tmp_path / "notes.png", good, tmp_path / "huge.png"])
    page.set_input_files("#target-file", noise)
    assert "No face was found in <b>.png" in page.text_content("#target-messages .error")
    first, second = page.locator("#donor-messages .error").all_text_contents()
    assert "notes.png is not a picture" in first and "huge.png is past the limit of 32 MB" in second
    assert page.locator(".donor").count() == 4 and page.text_content("#target-name") == "face-1.jpg"

    before = shown(page, "view-edited")
    page.route("**/photo", lambda route: route.fulfill(status=400, json={"detail": "It cannot be drawn."}), times=1)
    page.locator("#shape [name=eyeglasses]").fill("1")
    assert "cannot be drawn" in page.text_content("#parts-messages .error")
    assert (shown(page, "view-edited") != before).any()
    page.click("#undo")
    assert not settled(page).locator("#parts-messages .error").count()


def test_two_tabs_do_not_disturb_each_other(page, chromium, studio):
    take(page, 1, HAIR)
    ours = shown(page, "view-photo")
    with browser.opened(chromium, studio.url) as other:
        assert share(other, "hair") == 0
        other.get_by_label("Example mask-1.png").click()
        take(settled(other), 2, NOSE)
        theirs = shown(other, "view-edited")
        # So many uploads push both tabs' pictures out of the server's memory.
        masks.to_picture(samples.face(0), FACE).save(file := io.BytesIO(), "PNG")
        for number in range(70):
            assert other.request.post(f"{studio.url}api/upload?name={number}", data=file.getvalue()).ok
        statuses = []
        page.on("response", lambda response: statuses.append(response.status))
        for button in "#undo", "#redo":
            page.click(button)
            other.click(button)
        np.testing.assert_array_equal(shown(other, "view-edited"), theirs)
    np.testing.assert_array_equal(shown(page, "view-photo"), ours)
    assert 410 in statuses and not page.locator(".messages .error").count()


def tab_to(page, selector):
    for _ in range(120):
        page.keyboard.press("Tab")
        if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
            return
    raise AssertionError(f"The keyboard cannot reach {selector}")


def test_by_keyboard_alone(page):
    tab_to(page, ".donor canvas")
    for key in "ArrowRight", "ArrowRight", "Enter":
        page.keyboard.press(key)
    assert share(page, "brows") == 1
    tab_to(page, "#handle")
    page.keyboard.press("Home")
    assert "--split: 0%" in page.get_attribute("#stage", "style")
    tab_to(page, "#shares [name=brows]")
    page.keyboard.press("PageDown")
    assert share(page, "brows") == 0.9
    tab_to(page, "#parts-tab")
    page.keyboard.press("ArrowRight")
    before = shown(page, "face")
    tab_to(page, "#pen-canvas")
    for key in "Space", *["Shift+ArrowLeft"] * 5, "Space":
        page.keyboard.press(key)
    assert (shown(page, "face") != before).any()
    tab_to(page, "#download")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert download.value.suggested_filename == "face.png"
