"""The studio's routes, and the threads that do their work."""

import asyncio
import mimetypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from face_app.studio import messages, warming
from face_app.studio.guard import Allowed, Guard
from face_app.studio.messages import PartsEdit, PhotoEdit, SketchEdit
from face_app.studio.models import Models
from face_app.studio.parts import Parts
from face_app.studio.sketches import Sketches
from face_app.studio.uploads import MOST_FILE_BYTES, GoneError, Uploads
from face_core import InputError, PictureError, errors
from face_core.runtime import allocator

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


async def _answer(lane: ThreadPoolExecutor, work: Callable[..., Any], *arguments: Any) -> Response:
    def run() -> Response:
        with errors.collected_notices() as notes:
            result = work(*arguments)
        if isinstance(result, bytes):
            return Response(result, media_type="image/png")
        return JSONResponse(result | {"notes": list(dict.fromkeys([*result.get("notes", ()), *notes]))})

    return await asyncio.wrap_future(lane.submit(run))


def _refuse_input(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"detail": ascii(f"{'.'.join(map(str, first['loc']))}: {first['msg']}")[1:-1]}, 422)
    message = error.cause if isinstance(error, PictureError) else str(error)
    detail = message.encode(errors="backslashreplace").decode()
    return JSONResponse({"detail": detail}, 410 if isinstance(error, GoneError) else 400)


def make_app(models: Models, allowed: Allowed) -> FastAPI:
    """Starts to warm the models up. `/api/setup` answers once that is done."""
    # FastAPI's own pages load from outside, and its telemetry would report to any collector that the process has.
    off = dict.fromkeys(["auto_configure", "tracing", "metrics", "logs"], False)
    app = FastAPI(openapi_url=None, telemetry=off)  # type: ignore[arg-type]
    app.add_middleware(Guard, allowed=allowed)
    for kind in InputError, RequestValidationError:
        app.add_exception_handler(kind, _refuse_input)
    uploads = Uploads(models)
    parts, sketches = Parts(models, uploads), Sketches(models, uploads)
    # A slider never waits for a photo, nor either for a whole file. One thread each also bounds memory.
    sliders, photos, whole_files = (ThreadPoolExecutor(1, name) for name in ("sliders", "photos", "files"))
    warmed = (
        whole_files.submit(warming.warm_parts, models, uploads, parts),
        sliders.submit(warming.warm_sketches, models, uploads, sketches),
    )

    async def with_file(work: Callable[..., Any], *arguments: Any) -> Response:
        try:
            return await _answer(whole_files, work, *arguments)
        finally:
            whole_files.submit(allocator.release_freed_memory)

    @app.get("/api/setup")
    async def setup() -> dict[str, Any]:
        await asyncio.gather(*map(asyncio.wrap_future, warmed))
        limits = {"fileBytes": MOST_FILE_BYTES, "strokes": messages.MOST_STROKES, "points": messages.MOST_POINTS}
        return {"parts": parts.describe(), "sketch": sketches.describe(), "limits": limits}

    @app.get("/api/alive")
    async def alive() -> dict[str, bool]:
        return {"isWarm": all(job.done() for job in warmed)}

    @app.post("/api/upload")
    async def upload(request: Request, name: str, face: Annotated[int, Query(ge=1)] = 1) -> Response:
        return await with_file(uploads.add, name, await request.body(), face)

    @app.post("/api/parts/masks")
    async def masks(edit: PartsEdit) -> Response:
        return await _answer(sliders, parts.masks, edit)

    @app.post("/api/parts/photo")
    async def photo(edit: PartsEdit) -> Response:
        return await _answer(photos, parts.photo, edit)

    @app.post("/api/parts/download")
    async def download_parts(edit: PartsEdit) -> Response:
        return await with_file(parts.download, edit)

    @app.post("/api/parts/command")
    async def parts_command(edit: PartsEdit) -> Response:
        return await _answer(sliders, parts.command, edit)

    @app.post("/api/sketch/read")
    async def read(request: Request, name: str, box: Annotated[list[float] | None, Query()] = None) -> Response:
        return await with_file(sketches.read, name, await request.body(), box)

    @app.post("/api/sketch/trace")
    async def trace(edit: PhotoEdit) -> Response:
        return await _answer(photos, sketches.trace, edit)

    @app.post("/api/sketch/face")
    async def face(edit: SketchEdit | PhotoEdit) -> Response:
        return await _answer(sliders, sketches.face, edit)

    @app.post("/api/sketch/download")
    async def download_sketch(edit: SketchEdit | PhotoEdit) -> Response:
        return await with_file(sketches.download, edit)

    @app.post("/api/sketch/command")
    async def sketch_command(edit: SketchEdit | PhotoEdit) -> Response:
        return await _answer(sliders, sketches.command, edit)

    for suffix, media_type in _MEDIA_TYPES.items():  # Windows' registry may call a script plain text.
        mimetypes.add_type(media_type, suffix)
    app.mount("/", StaticFiles(directory=_STATIC, html=True))
    return app
