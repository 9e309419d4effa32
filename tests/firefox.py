"""Drives headless Firefox by Marionette. Mozilla's own client holds psutil back to a release with no Arm wheel."""

import contextlib
import json
import shutil
import socket
import subprocess

from tests import processes

PROGRAM = shutil.which("firefox-esr") or shutil.which("firefox")
_OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}  # It looks up no name.


class Page:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession", timeouts={"implicit": 1000 * processes.PATIENCE})

    def _receive(self):
        """A message is its length, a colon, and JSON."""
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert not error, error
        return result.get("value", result)

    def find(self, selector):
        """Waits for an element, and gives its id."""
        return next(iter(self.send("FindElement", using="css selector", value=selector).values()))

    def read(self, selector, name):
        return self.send("GetElementProperty", id=self.find(selector), name=name)

    def click(self, selector):
        self.send("ElementClick", id=self.find(selector))

    def choose(self, selector, path):
        self.send("ElementSendKeys", id=self.find(selector), text=str(path))

    def drag(self, selector, *places):
        box = self.send("GetElementRect", id=self.find(selector))
        first, *rest = (
            {"type": "pointerMove", "x": round(box["x"] + x * box["width"]), "y": round(box["y"] + y * box["height"])}
            for x, y in places
        )
        steps = [first, {"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0}]
        self.send("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])


@contextlib.contextmanager
def opened(url, folder):
    """Its downloads go into `folder`."""
    (profile := folder / "profile").mkdir()
    settings = _OFFLINE | {"marionette.port": (port := processes.free_port())}
    settings |= {"browser.download.folderList": 2, "browser.download.dir": str(folder)}
    (profile / "user.js").write_text("".join(f'user_pref("{key}", {json.dumps(settings[key])});\n' for key in settings))
    words = [PROGRAM, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(words) as process:
        try:
            processes.wait_for(lambda: (profile / "MarionetteActivePort").exists())
            with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rwb") as stream:
                page = Page(stream)
                page.send("SetWindowRect", width=1366, height=860)
                page.send("Navigate", url=url)
                yield page
        finally:
            process.terminate()
