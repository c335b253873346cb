"""Reports as downloads."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from fastapi.responses import Response

Form = Literal["html", "csv"]


def download(name: str, form: Form, write: Callable[[Path], object]) -> Response:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, f"{name}.{form}"))
        headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
        return Response(path.read_bytes(), headers=headers, media_type=f"text/{form}")
