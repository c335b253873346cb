"""Options that several commands share, and how results are printed."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Literal

import tyro
from tyro.conf import arg

from resight.base.processes import is_lead

Json = Annotated[bool, arg(help="Print the result as JSON.")]
ModelPath = Annotated[
    str | None,
    arg(help="A model file, a run folder or hf://owner/name.", metavar="MODEL"),
]
Device = Annotated[
    str | None, arg(help="cpu, cuda, cuda:N or mps. The default is the best here.", metavar="NAME")
]
Precision = Annotated[
    Literal["auto", "float32"],
    arg(help="auto is int8 on a CPU, if the model has that form, and half precision on a GPU."),
]
Camera = Annotated[str | None, arg(help="The camera that took the pictures.", metavar="NAME")]
Folders = Annotated[Literal["person", "camera"], arg(help="What subfolders stand for.")]
MaybeFolders = Annotated[Literal["person", "camera"] | None, arg(help="What subfolders stand for.")]


def run(command: Callable[..., Any], arguments: list[str]) -> None:
    """Parse the arguments by the command's signature, and call it."""
    name = command.__name__
    if name == "train" and arguments and not arguments[0].startswith("-"):
        from resight.cli.training import train_with

        command, name, arguments = train_with(arguments[0]), f"train {arguments[0]}", arguments[1:]
    tyro.cli(command, prog=f"resight {name}", args=arguments, config=[tyro.conf.FlagCreatePairsOff])


def show(value: object, text: str, as_json: bool) -> None:
    if is_lead():
        print(json.dumps(value, indent=2) if as_json else printable(text))


def printable(text: str) -> str:
    """Names of files and people cannot send control codes to the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, without those that are empty in every row."""
    columns = [
        [name, *("" if cell is None else str(cell) for cell in cells)]
        for name, *cells in zip(header, *rows)
        if any(cell is not None for cell in cells)
    ]
    padded = ([cell.ljust(max(map(len, column))) for cell in column] for column in columns)
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded))
