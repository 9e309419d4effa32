"""`faces studio`."""

import socket
import sys
import threading
import webbrowser
from argparse import Namespace

import uvicorn

from face_app.studio.app import make_app
from face_app.studio.guard import Allowed
from face_app.studio.models import Models
from face_core import InputError

LOOPBACK = "127.0.0.1"
_MOST_CONNECTIONS = 100  # Each may be holding an upload.


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Try --port 0, for any free one.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply waits 40 ms behind its headers.
    return listener


def server(models: Models, allowed: Allowed) -> uvicorn.Server:
    options = {
        "log_level": "warning",
        "lifespan": "off",
        "ws": "none",
        "proxy_headers": False,
        "limit_concurrency": _MOST_CONNECTIONS,
    }
    return uvicorn.Server(uvicorn.Config(make_app(models, allowed), timeout_graceful_shutdown=1, **options))  # type: ignore[arg-type]


def studio(arguments: Namespace) -> None:
    with listen(arguments.host, arguments.port) as listener:
        address, port = listener.getsockname()[:2]
        is_open = not Allowed().has_host(shown := f"[{address}]" if ":" in address else address)
        allowed = Allowed([name.lower() for name in (arguments.host, *arguments.allow_host)], any_address=is_open)
        serving = server(Models.load(arguments.models, arguments.dtype, arguments.label_order), allowed)
        url = f"http://{LOOPBACK if address == '0.0.0.0' else shown}:{port}/"
        warning = " It has no password: anyone who can reach this machine can use it." * is_open
        print(f"The studio is at {url} (Ctrl-C stops it).{warning}", flush=True)
        if sys.stdout.isatty() and not arguments.no_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        serving.run([listener])
