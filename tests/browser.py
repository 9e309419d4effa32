"""A real studio process, and its page in headless Chromium."""

import base64
import contextlib
import io
import re
import shlex
import shutil

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from tests import processes, samples

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HAIR, NOSE = (0.5, 0.15), (0.5, 0.57)  # On a donor.
LAPTOP, TABLET = {"width": 1366, "height": 768}, {"width": 820, "height": 1180}
_OFFLINE = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]


@contextlib.contextmanager
def studio(*options, **variables):
    """Yields the process, with its `url`. It compiles as `faces` does elsewhere, so that results can be compared."""
    with processes.started("-m", "face_app", "studio", "--port=0", *options, XLA_FLAGS="", **variables) as [process]:
        processes.wait_for(lambda: "Ctrl-C" in process.printed, process)
        process.url = re.search(r"http://\S+", process.printed)[0]
        yield process


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)


@contextlib.contextmanager
def opened(browser, url, viewport=LAPTOP, **options):
    """Yields the page once it is ready. A script's error, or a request to anywhere else, fails the test."""
    clipboard = ["clipboard-read", "clipboard-write"]
    with browser.new_context(viewport=viewport, permissions=clipboard, **options) as context:
        page, problems = context.new_page(), []
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.on("request", lambda own: own.url.startswith((url, "data:", "blob:")) or problems.append(own.url))
        page.goto(url)
        yield ready(page)
        assert not problems


def settled(page):
    page.locator("[aria-busy=true]").first.wait_for(state="detached")
    return page


def spot(page, selector, x, y):
    """A place in an element, given as shares of its sides."""
    page.locator(selector).evaluate("(own) => own.scrollIntoView({ block: 'nearest' })")
    box = page.locator(selector).bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def drag(page, selector, *places, steps=5):
    page.mouse.move(*spot(page, selector, *places[0]))
    page.mouse.down()
    for place in places[1:]:
        page.mouse.move(*spot(page, selector, *place), steps=steps)
    page.mouse.up()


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


def give(page, event, path, selector="body"):
    """Drops or pastes a file."""
    script = """(target, [kind, name, content]) => {
      const data = new DataTransfer();
      data.items.add(new File([Uint8Array.fromBase64(content)], name));
      const event = new Event(kind, { bubbles: true, cancelable: true });
      target.dispatchEvent(Object.assign(event, { dataTransfer: data, clipboardData: data }));
    }"""
    page.locator(selector).evaluate(script, [event, path.name, base64.b64encode(path.read_bytes()).decode()])
    return settled(page)


def ready(page):
    page.locator("#status.ready").wait_for(timeout=1000 * processes.PATIENCE)
    return settled(page)


def couple():
    """A portrait, and to its right a smaller one, 300 px high."""
    left, right = samples.portrait()[:300, 80:380], Image.fromarray(samples.portrait()[:300, 380:80:-1])
    return np.hstack([left, np.pad(np.asarray(right.resize((270, 270))), ((15, 15), (0, 0), (0, 0)))])
