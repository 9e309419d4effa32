"""The studio's page in headless Chromium, against a real `faces studio`."""

import base64
import io
import re
import shlex

import numpy as np
import pytest
from PIL import Image, ImageCms

from face_core.io import masks
from face_core.parts import FACE
from tests import browser, samples
from tests.browser import drag, settled, spot

pytestmark = pytest.mark.skipif(not browser.CHROMIUM, reason="The studio's page needs `chromium` on the PATH.")
HAIR, NOSE = (0.5, 0.15), (0.5, 0.57)
AWKWARD = "-<img src=x onerror=alert(1)> $(touch 'a') =é.jpg"


@pytest.fixture(scope="module")
def studio():
    with browser.studio(JAX_LOG_COMPILES="1") as process:
        yield process


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as launched:
        yield launched


@pytest.fixture
def page(chromium, studio):
    with browser.opened(chromium, studio.url) as opened:
        printed = studio.printed
        assert "Compiling" in printed
        yield opened
        assert studio.printed == printed, "Nothing may compile, or fail, once the page is ready."


def shown(page, name):
    source = settled(page).get_attribute(f"#{name}", "src")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))))


def saved(page, button, path):
    with page.expect_download() as download:
        button.click()
    download.value.save_as(path)
    return path


def check_download_against_command(page, command, folder):
    """Saves the files that the dialog offers, and runs what the clipboard holds beside them."""
    downloaded = saved(page, page.locator("#download"), folder / "downloaded")
    page.click("#copy")
    page.locator("dialog[open]").wait_for()
    for button in page.locator("#command-files button").all():
        saved(page, button, folder / button.text_content())
    line = page.evaluate("navigator.clipboard.readText()")
    page.click("#close-command")
    command(line.removeprefix("faces "))
    assert (folder / shlex.split(line)[-1]).read_bytes() == downloaded.read_bytes()
    return line, Image.open(downloaded)


def take(page, donor, place):
    page.mouse.click(*spot(page, f".donor:nth-child({donor}) canvas", *place))


def share(page, part):
    return float(page.input_value(f"#shares [name={part}]"))


@pytest.mark.slow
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

    take(page, 1, HAIR)
    take(page, 2, NOSE)
    page.locator("#shares [name=nose]").fill("0.6")
    page.get_by_role("button", name="Brows from").click()
    page.get_by_role("button", name="Brows from").click()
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


@pytest.mark.slow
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


@pytest.mark.slow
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

    before = page.evaluate("document.getElementById('drawing').toDataURL()")
    page.set_input_files("#photo-file", samples.save(samples.portrait(), tmp_path / "in/portrait.png"))
    assert settled(settled(page)).evaluate("document.getElementById('drawing').toDataURL()") != before
    assert (shown(page, "face") != np.asarray(result)).any() and not page.locator(".messages .error").count()


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_second_face(page, command, tmp_path):
    left, right = samples.portrait()[:300, 80:380], samples.portrait()[:300, 380:80:-1]
    both = np.hstack([left, np.pad(np.asarray(Image.fromarray(right).resize((270, 270))), ((15, 15), (0, 0), (0, 0)))])
    page.set_input_files("#target-file", samples.save(both, tmp_path / "in/two.png"))
    page.get_by_text("two.png", exact=True).wait_for()
    page.click("#next-face")
    take(settled(page), 2, NOSE)
    line, result = check_download_against_command(settled(page), command, tmp_path)
    assert "--face 2" in line and np.nonzero(np.asarray(result) != both)[1].min() > 300


@pytest.mark.slow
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
            assert other.request.post(f"{studio.url}api/parts/upload?name={number}", data=file.getvalue()).ok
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_by_touch_on_a_tablet(chromium, studio):
    def swipe(selector, *places):
        points = [dict(zip("xy", spot(page, selector, *place), strict=True)) for place in places]
        for kind, touches in ("Start", points[:1]), *(("Move", [point]) for point in points[1:]), ("End", []):
            fingers.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})

    with browser.opened(chromium, studio.url, browser.TABLET, has_touch=True, is_mobile=True) as page:
        fingers = page.context.new_cdp_session(page)
        page.touchscreen.tap(*spot(page, ".donor:nth-child(2) canvas", *NOSE))
        assert share(page, "nose") == 1
        swipe("#shares [name=nose]", (0.95, 0.5), (0.7, 0.5), (0.5, 0.5))
        assert 0.4 < share(page, "nose") < 0.6
        swipe("#handle", (0.5, 0.3), (0.6, 0.3), (0.8, 0.3))
        assert 75 < int(re.search(r"--split: (\d+)", page.get_attribute("#stage", "style"))[1]) < 85
        for tab in "#parts-tab", "#sketch-tab":
            page.tap(tab)
            assert page.evaluate("document.documentElement.scrollWidth") == browser.TABLET["width"]
        before = shown(page, "face")
        swipe("#pen-canvas", (0.3, 0.3), (0.4, 0.5), (0.7, 0.8))
        assert (shown(page, "face") != before).any()
