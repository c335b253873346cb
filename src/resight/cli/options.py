"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import arg

Json = Annotated[bool, arg(help="Print the result as JSON.")]
ModelPath = Annotated[
    str | None,
    arg(
        help="A name from resight models, a file, a run folder or hf://owner/name. A+B joins two.",
        metavar="MODEL",
    ),
]
Device = Annotated[
    str | None, arg(help="cpu, cuda, cuda:N or mps. The default is the best here.", metavar="NAME")
]
Precision = Annotated[
    Literal["auto", "float32"],
    arg(help="auto is int8 on a CPU, if the model has that form, and half precision on a GPU."),
]
GalleryPath = Annotated[Path, arg(help="The gallery's folder.")]
Camera = Annotated[str | None, arg(help="The camera that took the pictures.", metavar="NAME")]
Folders = Annotated[Literal["person", "camera"], arg(help="What subfolders stand for.")]
Protocol = Annotated[
    str | None, arg(help="One of the protocols that resight data lists for a set.", metavar="NAME")
]
Split = Annotated[int | None, arg(help="One of a benchmark's ten splits, from 1.", metavar="N")]
MaybeFolders = Annotated[Literal["person", "camera"] | None, arg(help="What subfolders stand for.")]
