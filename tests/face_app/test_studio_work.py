"""The studio keeps a user's work, reads what they give it, and shows what they will get."""

import re
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

import fm_jax
import s2f_jax
from face_core.parts import FACE
from tests import browser, samples
from tests.browser import HAIR, NOSE, check_download_against_command, drag, give, ready, saved, settled, shown, take

pytestmark = pytest.mark.slow


@pytest.fixture
def portrait(tmp_path):
    return samples.save(samples.portrait(), tmp_path / "in/portrait.png")


@pytest.fixture
def drawing(tmp_path):
    paper = Image.new("RGB", (900, 700), "ivory")
    paper.paste(Image.open(samples.ROOT / "docs/sketch.png").convert("RGB").resize((400, 400)), (400, 100))
    return samples.save(paper, tmp_path / "in/drawing.jpg")


def choose(page, selector, path):
    page.set_input_files(selector, path)
    return settled(page)


def downloaded(page, folder):
    return np.asarray(Image.open(saved(page, page.locator("#download"), folder / "downloaded.png")))


def test_work_outlives_a_reload_and_the_back_button_until_it_is_cleared(page, studio, portrait, tmp_path):
    example, plain = shown(page, "view-photo"), shown(choose(page, "#target-file", portrait), "view-photo")
    take(page, 1, NOSE)
    edited = shown(page, "view-photo")
    page.click("#sketch-tab")
    drag(page, "#pen-canvas", (0.3, 0.3), (0.7, 0.8))
    drawn = shown(page, "face")
    page.reload()
    np.testing.assert_array_equal(shown(ready(page), "face"), drawn)
    page.click("#parts-tab")
    page.goto(f"{studio.url}icon.svg")
    page.go_back()
    np.testing.assert_array_equal(shown(ready(page), "view-photo"), edited)
    page.click("#copy")
    kept = saved(page, page.locator("#command-files button").first, tmp_path / "kept")
    assert kept.read_bytes() == portrait.read_bytes()
    page.click("#close-command")
    page.click("#undo")
    np.testing.assert_array_equal(shown(page, "view-photo"), plain)

    page.on("dialog", lambda dialog: dialog.accept())
    with page.expect_event("load"):
        page.click("#start-over")
    np.testing.assert_array_equal(shown(ready(page), "view-photo"), example)
    count = """() => new Promise((done) => {
      const give = (event) => done(event.target.result);
      const count = (database) => database.transaction("files").objectStore("files").count();
      indexedDB.open("frankenface").onsuccess = (e) => (count(e.target.result).onsuccess = give);
    })"""
    assert page.is_disabled("#undo") and page.evaluate(count) == 0


def test_it_says_that_it_is_offline_and_then_goes_on(chromium):
    with browser.studio() as first, browser.opened(chromium, first.url) as page:
        before = shown(page, "view-photo")
        first.kill()
        page.locator("#status.offline").wait_for()
        take(page, 1, HAIR)
        with browser.studio(f"--port={urlsplit(first.url).port}"):
            assert (shown(ready(page), "view-photo") != before).mean() > 0.1
            assert not page.locator(".messages .error").count()


def test_the_preview_shows_all_that_the_download_changes(page, tmp_path):
    large = np.asarray(Image.fromarray(samples.portrait()).resize((3000, 3000)))
    take(choose(page, "#target-file", samples.save(large, tmp_path / "in/large.png", compress_level=1)), 1, HAIR)
    preview, result = shown(page, "after"), downloaded(page, tmp_path)
    face = fm_jax.Parser.load().find(large)
    box = face.canvas_of(1280).box(large.shape)
    is_changed = (result != large).any(-1)
    assert is_changed[box].sum() == is_changed.sum() > 0
    expected, old = (np.asarray(Image.fromarray(x[box]).resize(preview.shape[1::-1]), int) for x in (result, large))
    assert np.abs(preview - expected).mean() < np.abs(old - expected).mean() / 2


def test_a_download_waits_for_the_photo_that_is_being_read(page, portrait, tmp_path):
    held = []
    page.route("**/api/upload?*", lambda route: held.append(route))
    with page.expect_request("**/api/upload?*"):
        page.set_input_files("#target-file", portrait)
    with page.expect_download() as download:
        page.click("#download")
        page.wait_for_function("() => getComputedStyle(target, '::after').visibility === 'visible'")
        assert "Reading" in page.evaluate("getComputedStyle(target, '::after').content")
        held[0].continue_()
    np.testing.assert_array_equal(Image.open(download.value.path()), samples.portrait())


def test_resetting_the_parts_keeps_the_strokes(page):
    take(page, 1, NOSE)
    page.click("[data-tool=paint]")
    drag(page, "#brush-canvas", (0.4, 0.7), (0.6, 0.7))
    page.click("#reset-parts")
    assert browser.share(page, "nose") == 0 and shown(page, "view-edited")[358, 256] == FACE.names.index("hair")
    page.click("#clear-strokes")
    assert shown(page, "view-edited")[358, 256] != FACE.names.index("hair")


def test_a_face_of_a_group_is_clicked_as_target_and_as_donor(page, command, tmp_path):
    group = samples.save(browser.couple(), tmp_path / "in/two.png")
    for selector, place in ("#target-file", (0.75, 0.4)), ("#donor-files", (0.25, 0.4)):
        page.set_input_files(selector, group)
        page.locator("#picker[open]").wait_for()
        page.mouse.click(*browser.spot(page, "#group", *place))
        settled(page)
    page.locator("#shares [name=brows]").fill("1")
    page.get_by_label("Add another face of two.png").click()
    page.get_by_label("Face 2").click()
    settled(page).locator("#shares [name=mouth]").fill("1")
    page.locator("#shape [name=big_nose]").fill("1")
    line, result = check_download_against_command(settled(page), command, tmp_path)
    assert "--face 2 --donor-face brows=1 --donor-face mouth=2" in line
    assert np.nonzero(np.asarray(result) != browser.couple())[1].min() > 300
    assert "--" not in "".join(page.locator(".messages").all_text_contents())


def test_a_slider_takes_the_newest_friends_part(page, portrait):
    for share in "0.5", "0":
        page.locator("#shares [name=nose]").fill(share)
    choose(page, "#donor-files", portrait).locator("#shares [name=nose]").fill("1")
    page.click("#copy")
    page.locator("#command-dialog[open]").wait_for()
    assert "nose=portrait.png" in page.input_value("#command")


def test_glasses_and_bangs_are_drawn_on_a_photo(page):
    for name, rows in ("eyeglasses", slice(200, 290)), ("bangs", slice(120, 200)):
        before = shown(page, "after").astype(int)
        page.locator(f"#shape [name={name}]").fill("1")
        assert (np.abs(shown(page, "after") - before)[rows, 170:340].max(-1) > 30).mean() > 0.1
    assert not page.locator(".messages .error").count()


def test_a_refused_donors_reason_is_in_sight_and_names_no_flag(page, tmp_path):
    page.set_viewport_size({"width": 1366, "height": 420})
    page.locator(".donor").last.scroll_into_view_if_needed()
    shuffled = np.random.default_rng(0).permutation(19).astype(np.uint8)[samples.face(0)]
    choose(page, "#donor-files", samples.save(shuffled, tmp_path / "odd.png"))
    reason = page.locator("#donor-panel .error")
    assert re.fullmatch(r"odd.png .*label order[^-]*", reason.text_content())
    assert 0 < (box := reason.bounding_box())["y"] < 421 - box["height"]


@pytest.mark.parametrize("event", ["drop", "paste"])
def test_a_file_is_read_as_what_it_is(page, portrait, drawing, event):
    assert give(page, event, portrait, "#stage").text_content("#target-name") == "portrait.png"
    assert give(page, event, drawing, "#stage").is_visible("#frame")
    assert give(page, event, portrait, "#paper").is_visible("#trace")
    assert give(page, event, drawing, "#result").is_visible("#frame")
    assert not page.locator(".messages .error").count()


def test_a_drawings_frame_is_shown_and_can_be_moved_scaled_and_turned(page, drawing):
    page.click("#sketch-tab")
    seen = [shown(choose(page, "#start-file", drawing), "source")]
    x, *_ = s2f_jax.S2FGAN.load().head_box(drawing)
    whole, frame = (page.locator(part).bounding_box() for part in ("#page", "#frame"))
    assert (frame["x"] + frame["width"] / 2 - whole["x"]) / whole["width"] == pytest.approx(x / 900, abs=0.01)
    for change in (
        lambda: drag(page, "#page", (0.6, 0.4), (0.55, 0.4)),
        lambda: page.locator("#frame-size").fill("0.7"),
        lambda: page.locator("#frame-turn").fill("90"),
    ):
        change()
        seen.append(shown(page, "source"))
    found, moved, scaled, _ = (np.nonzero(lines == 0)[1] for lines in seen)
    assert moved.mean() > found.mean() + 10 and scaled.std() < 0.8 * moved.std()
    assert np.abs(np.argwhere(seen[3] == 0).mean(0) - np.argwhere(np.rot90(seen[2]) == 0).mean(0)).max() < 2
    page.click("#undo")
    np.testing.assert_array_equal(shown(page, "source"), seen[2])


def test_a_photo_in_the_sketch_tab_stays_the_same_person(page, portrait, command, tmp_path):
    page.click("#sketch-tab")
    np.testing.assert_array_equal(shown(choose(page, "#start-file", portrait), "face"), shown(page, "source"))
    for name in "young", "eyeglasses":
        page.locator(f"#attributes [name={name}]").fill("-2" if name == "young" else "2")
    line, result = check_download_against_command(settled(page), command, tmp_path)
    change = np.abs(np.asarray(result, int) - samples.portrait())
    assert "--photo" in line and 2 < change[80:170, 185:265].mean() < 30 and not change[260:].any()
    page.click("#trace")
    assert settled(page).is_visible("#pen-canvas") and shown(page, "source").shape == (256, 256)


def test_new_hair_on_a_transparent_photo_is_opaque(page, tmp_path):
    take(choose(page, "#target-file", samples.save(cut_out := samples.cut_out(), tmp_path / "in/a.png")), 1, HAIR)
    for result in downloaded(page, tmp_path), shown(page, "after"):
        assert ((result[..., 3] == 255) & (cut_out[..., 3] == 0)).mean() > 0.05
