"""The studio's delay from a slider's move to the new picture, in headless Chromium, and its memory over many edits.

python -m benchmarks.studio [--faces TARGET DONOR DONOR] [--moves 30] [--edits 2000]

Without --faces it edits the built-in examples. The browser shares the machine's cores with the server.
"""

import argparse
import shutil
import statistics
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from benchmarks import server
from face_app.studio.warming import EXAMPLES

# Gives the milliseconds from each move to each picture's being decoded, and waits for all before the next move.
_MOVE = """async ([slider, values, pictures]) => {
  const input = document.querySelector(slider), times = pictures.map(() => []);
  const isBusy = () => document.querySelector("[aria-busy=true]");
  for (const value of values) {
    const start = performance.now();
    const note = (id, index) => async () => {
      await document.getElementById(id).decode();
      times[index].push(performance.now() - start);
    };
    pictures.forEach((id, index) => (document.getElementById(id).onload = note(id, index)));
    input.value = value;
    input.dispatchEvent(new Event("input"));
    do await new Promise((done) => setTimeout(done, 15)); while (isBusy());
    await new Promise((done) => setTimeout(done, 40));
  }
  return times;
}"""
_EDIT = """async ([slider, values]) => {
  const input = document.querySelector(slider);
  for (const value of values) {
    input.value = value;
    input.dispatchEvent(new Event("input"));
    input.dispatchEvent(new Event("change"));
    do await new Promise((done) => setTimeout(done, 5)); while (document.querySelector("[aria-busy=true]"));
  }
}"""
_PARTS = "#shares [name=nose]", "#shares [name=mouth]", "#shares [name=hair]", "#shape [name=smiling]"
_SKETCH = "#attributes [name=smiling]", "#refine [name=refine]"


def _settled(page: Any) -> Any:
    page.locator("[aria-busy=true]").first.wait_for(state="detached")
    return page


def _values(count: int, seed: int) -> list[float]:
    """Far enough apart that each changes the picture, and new to the server's memory of the last few."""
    return [round(0.1 + (0.37 * index + 0.013 * seed) % 0.9, 2) for index in range(count)]


def _time(page: Any, title: str, slider: str, pictures: dict[str, str], moves: int) -> None:
    times = page.evaluate(_MOVE, [slider, _values(moves, 0), list(pictures.values())])
    cells = (
        f"{name} {statistics.median(own):.0f} ms (90%: {np.percentile(own, 90):.0f})"
        for name, own in zip(pictures, times, strict=True)
    )
    print(f"{title}: {', '.join(cells)}", flush=True)


def _delays(page: Any, photo: Path, moves: int) -> None:
    pictures = {"mask": "view-edited"} | ({"photo": "view-photo"} if page.is_visible("#view-photo") else {})
    for slider in _PARTS:
        _time(page, slider, slider, pictures, moves)
        page.locator(slider).fill("0")
    for slider in _PARTS[:3]:
        page.locator(slider).fill("1")
    _time(_settled(page), f"{_PARTS[3]}, with those three parts taken", _PARTS[3], pictures, moves)
    page.click("#sketch-tab")
    for slider in _SKETCH:
        _time(page, slider, slider, {"face": "face"}, moves)
    page.set_input_files("#start-file", photo)
    _time(_settled(page), f"{_SKETCH[0]}, on a photo", _SKETCH[0], {"face": "face"}, moves)
    page.click("#sketch-examples button")
    page.click("#parts-tab")


def _memory(page: Any, pid: int, edits: int) -> None:
    sliders, rounds = [*_PARTS, *_SKETCH], 10
    for number in range(rounds):
        for index, slider in enumerate(sliders):
            count = len(range(index, edits // rounds, len(sliders)))
            page.evaluate(_EDIT, [slider, _values(count, 1 + number)])
        print(
            f"After {edits // rounds * (number + 1):,} edits: {psutil.Process(pid).memory_info().rss / 2**20:,.0f} MB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faces", nargs="+", type=Path, help="a target, then its donors")
    parser.add_argument("--moves", type=int, default=30, help="of each slider; 0 skips the delays")
    parser.add_argument("--edits", type=int, default=2000, help="0 skips the memory")
    arguments = parser.parse_args()
    with server.studio() as (pid, url), sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic", offline]
        )
        (page := chromium.new_page(viewport={"width": 1366, "height": 768})).set_default_timeout(600_000)
        page.goto(url)
        page.locator("#status.ready").wait_for()
        _settled(page)
        if arguments.faces:
            while page.locator(".donor").count():
                page.get_by_label("Remove").first.click()
            page.set_input_files("#target-file", arguments.faces[0])
            page.set_input_files("#donor-files", arguments.faces[1:])
            page.locator(".donor").nth(len(arguments.faces) - 2).wait_for()
        if arguments.moves:
            _delays(_settled(page), arguments.faces[0] if arguments.faces else EXAMPLES / "face-1.jpg", arguments.moves)
        if arguments.edits:
            _memory(_settled(page), pid, arguments.edits)


if __name__ == "__main__":
    main()
