"""What the studio's server takes and refuses, and the commands that stand for its edits."""

import base64
import http.client
import io
import json
import shlex
import socket
import sys
import types
from urllib.parse import urlsplit

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import fm_jax
from face_app import studio as public
from face_app.studio import replies, serving, uploads
from face_app.studio.guard import Allowed
from face_app.studio.messages import PartsEdit
from face_app.studio.models import Models
from face_app.studio.parts import Parts
from face_core import InputError
from face_core.io import bundle, paints
from face_core.parts import FACE, Classes
from fm_jax.architecture import KIND, Architecture
from tests import browser, samples

STORED = samples.ROOT / "tests/stored/version1"


@pytest.fixture(scope="module")
def custom():
    with browser.studio("-m", STORED / "workdir", "-m", STORED / "s2fgan/export") as process:
        yield process
        assert "Traceback" not in process.printed


def ask(url, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if isinstance(body, dict):
        body, headers = json.dumps(body), {"content-type": "application/json"} | headers
    connection.request("GET" if body is None else "POST", path, body, headers)
    response = connection.getresponse()
    response.content = response.read()
    connection.close()
    return response


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def upload(custom, name, pixels):
    return json.loads(ask(custom.url, f"/api/upload?name={name}", png(pixels)).content)["id"]


def test_it_listens_on_loopback_and_answers_only_its_own_page(custom):
    own = custom.url.rstrip("/")
    assert own.startswith("http://127.0.0.1:")
    page = ask(own, "/")
    assert page.status == 200 and "frame-ancestors 'none'" in page.getheader("content-security-policy")
    assert ask(own, "/api/setup", origin=own, sec_fetch_site="same-origin").status == 200
    assert ask(own, "/", sec_fetch_site="cross-site", sec_fetch_mode="navigate").status == 200  # A link to it.
    for headers in (
        {"host": "studio.example"},
        {"host": "127.0.0.1.example"},
        {"host": "192.0.2.1"},
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec_fetch_site": "same-site"},
    ):
        assert ask(own, "/api/setup", **headers).status == 403, headers
        assert ask(own, "/api/upload?name=a", b"", **headers).status == 403, headers
    for path in "/docs", "/openapi.json", "/../app.py", "/%2e%2e/app.py":
        assert ask(own, path).status == 404


def test_further_hosts():
    allowed = Allowed(["lab", ".internal"], any_address=True)
    assert all(map(allowed.has_host, ["LAB:80", "a.b.internal", "192.0.2.1:7860", "[::1]:1", "localhost"]))
    assert not any(map(allowed.has_host, ["", "collab", "lab.example", "internal.example", "[", "xinternal"]))


def test_size_limits(custom):
    assert ask(custom.url, "/api/upload?name=a", b"", content_length=str(1 << 40)).status == 413
    unannounced = (bytes(1 << 20) for _ in range(33))
    assert ask(custom.url, "/api/upload?name=a", unannounced).status == 413
    Image.new("1", (9000, 9000)).save(file := io.BytesIO(), "PNG")
    assert b"limit" in ask(custom.url, "/api/upload?name=a", file.getvalue()).content


def test_the_least_recently_used_uploads_go(monkeypatch):
    monkeypatch.setattr(uploads, "MOST_BYTES", 2.5 * len(content := png(samples.face(0))))
    kept, keys = uploads.Uploads(Models.load([STORED / "export"])), []
    for name in "abc":
        keys.append(kept.add(name, content)["id"])
        assert kept[keys[0]].name == "a"
    with pytest.raises(uploads.GoneError):
        kept[keys[1]]


def test_wrong_requests_are_named(custom):
    target, drawing = upload(custom, "a.png", samples.face(0)), base64.b64encode(png(samples.sketch(0))).decode()
    stroke = {"label": 99, "width": 0.1, "points": [[0, 1]]}
    for path, body, status, message in [
        ("parts/masks", {"target": str(STORED)}, 410, "no longer has"),
        ("parts/masks", {"target": target, "path": "/"}, 422, "path"),
        ("parts/masks", {"target": target, "parts": {"tail": {"donor": target, "share": 1}}}, 400, "no part 'tail'"),
        ("parts/masks", {"target": target, "parts": {"hair": {"donor": target, "share": 2}}}, 422, "share"),
        ("parts/masks", {"target": target, "strengths": {"seed": 1}}, 400, "no attribute 'seed'"),
        ("parts/masks", {"target": target, "paint": [stroke]}, 400, "no class 99"),
        ("parts/photo", {"target": target}, 400, "is a mask"),
        ("sketch/face", {"photo": target}, 400, "is a mask"),
        ("sketch/read?name=a&box=1&box=2", png(samples.sketch(0)), 400, "A box is"),
        ("sketch/read?name=a&box=999&box=2&box=9", png(samples.sketch(0)), 400, "does not lie on"),
        ("sketch/face", {"drawing": "/etc/hosts?"}, 400, "base64"),
        ("sketch/face", {"drawing": "é"}, 400, "base64"),
        ("sketch/face", {"drawing": drawing, "strengths": {"male": float("nan")}}, 422, "male"),
        ("sketch/face", {"drawing": drawing, "strengths": {"\ud800": 1}}, 400, "attribute is"),
        ("sketch/command", {"drawing": drawing, "strengths": {"tall": 1}}, 400, "'tall'"),
    ]:
        response = ask(custom.url, f"/api/{path}", body)
        assert response.status == status and message in json.loads(response.content)["detail"], body


def test_other_models_give_what_their_commands_give(custom, command, tmp_path):
    ids = [upload(custom, name, samples.face(seed)) for seed, name in enumerate(["a.png", "b.png"])]
    for seed, name in enumerate(["a.png", "b.png"]):
        samples.save(samples.face(seed), tmp_path / name)
    samples.save(samples.sketch(0), tmp_path / "drawing.png")
    edits = {
        "parts": {"target": ids[0], "parts": {"hair": {"donor": ids[1], "share": 0.5}}},
        "sketch": {"drawing": base64.b64encode(png(samples.sketch(0))).decode(), "strengths": {"male": 1}},
    }
    for tab, edit in edits.items():
        line = json.loads(ask(custom.url, f"/api/{tab}/command", edit).content)["command"]
        assert f"-m {STORED}" in line
        command(line.removeprefix("faces "))
        made = Image.open(io.BytesIO(ask(custom.url, f"/api/{tab}/download", edit).content))
        np.testing.assert_array_equal(made, Image.open(tmp_path / shlex.split(line)[-1]))


def test_a_model_of_other_classes_edits_masks_alone(tmp_path):
    model = samples.untrained(Architecture(network="hard_swap", resolution=32, stages=3, classes=3))
    description = model.description | {"classes": Classes.numbered(3).names}
    bundle.Bundle(description, {KIND: model.params}).save(tmp_path / "model")
    parts = Parts(models := Models.load([tmp_path / "model"]), kept := uploads.Uploads(models))
    assert [part["name"] for part in parts.describe()["parts"]] == ["class_1", "class_2"]
    a, b = (kept.add("a", png(np.full((32, 32), label, np.uint8)))["id"] for label in (1, 2))
    edit = PartsEdit(target=a, parts={"class_2": {"donor": b, "share": 1}})
    assert (np.asarray(Image.open(io.BytesIO(parts.download(edit)))) == 2).all()
    with pytest.raises(InputError, match="at most one each"):
        Models.load([tmp_path / "model"] * 2)


def test_a_busy_port_is_named(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Try --port 0" in command(f"studio --port {taken.getsockname()[1]}", 1)


def test_in_colab_it_answers_that_proxy_alone(monkeypatch):
    proxy, ports, servers = "https://1-m-s-abc.prod.colab.dev", [], []
    output = types.SimpleNamespace(
        eval_js=lambda _: f"{proxy}/", serve_kernel_port_as_iframe=lambda port, height: ports.append(port)
    )
    monkeypatch.setitem(sys.modules, "google.colab", types.SimpleNamespace(output=output))
    make_server = serving.server
    monkeypatch.setattr(serving, "server", lambda *given: servers.append(make_server(*given)) or servers[0])
    public.show(STORED / "export", STORED / "s2fgan/export")
    try:
        url, host = f"http://127.0.0.1:{ports[0]}", "m-s-abc.us-west1-b.c.codatalab-user-runtimes.internal"
        answer = ask(url, "/api/setup", host=host, origin=proxy)
        assert answer.status == 200 and "frame-ancestors" not in answer.getheader("content-security-policy")
        assert ask(url, "/api/setup", host=host, origin="https://1-m-s-other.prod.colab.dev").status == 403
    finally:
        servers[0].should_exit = True


@given(st.text())
def test_any_file_name_stays_one_harmless_word(name):
    path = replies.as_path(tidy := replies.file_name(name))
    assert tidy.isprintable() and "/" not in tidy and path[0] not in "-~" and replies.file_name(tidy) == tidy
    assert shlex.split(replies.command(["swap", path], "out.png", {})["command"])[2] == path


@given(st.integers(0, 2**32), st.integers(1, 40))
def test_paint_comes_back_from_its_picture(seed, side):
    paint = np.random.default_rng(seed).choice([*range(len(FACE)), paints.CLEAR], (side, side)).astype(np.uint8)
    np.testing.assert_array_equal(paints.read(paints.to_picture(paint, FACE), FACE), paint)


def test_a_blend_lies_between_the_target_and_the_swap():
    model, target, donor = fm_jax.FrankenMask.load(), samples.face(4), samples.face(2)
    none, half, whole = (model.blend(target, {"hair": donor}, {"hair": share}) for share in (0, 0.5, 1))
    np.testing.assert_array_equal(none, target)
    np.testing.assert_array_equal(whole, model.swap(target, hair=donor))
    np.testing.assert_array_equal(half, model.interpolate(target, donor, "hair", steps=3)[1])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.png hair=a.png --share hair=1.5", "from 0 to 1"),
        ("a.png hair=a.png --share nose=1", "nose has a share, but no donor"),
        ("a.png --edit smiling=0:1", "must be one number"),
        ("a.png --edit vary=1", "no attribute 'vary'"),
        ("hair=a.png --share hair=0.5", "need a target"),
        ("a.png --paint a.png", "which is no class's"),
        ("a.png --correct out.png", "is one of the inputs"),
    ],
)
def test_wrong_steps_of_a_swap_are_named(command, tmp_path, line, message):
    for name in "a.png", "out.png":
        samples.save(samples.face(0), tmp_path / name)
    assert message in command(f"swap {line} -o out.png -m {STORED}/export", 1)
