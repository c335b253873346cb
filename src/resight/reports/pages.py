"""Self-contained HTML pages. Every value is escaped."""

import base64
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader
from PIL import Image

from resight.base import files
from resight.base.types import StrPath
from resight.data.pictures import Picture, open_picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def thumbnail(picture: Picture) -> str:
    image, stream = open_picture(picture), BytesIO()
    image.thumbnail((128, 256), Image.Resampling.BILINEAR)
    image.info.clear()
    image.save(stream, "JPEG", quality=85)
    return data_url(stream.getvalue(), "jpeg")


def png_of(figure: "Figure") -> bytes:
    stream = BytesIO()
    figure.savefig(stream, format="png", dpi=100)
    return stream.getvalue()


def data_url(content: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def write_page(out: StrPath, template: str, **values: Any) -> Path:
    files.check_output(out, "HTML")
    environment = Environment(loader=PackageLoader("resight.reports"), autoescape=True)
    environment.filters.update(thumbnail=thumbnail, data_url=data_url)
    text = environment.get_template(template).render(**values)
    return files.write(out, text.encode(errors="backslashreplace"))
