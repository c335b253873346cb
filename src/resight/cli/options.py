"""Options that several commands share, and how results are printed."""

import functools
import inspect
import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro
from tyro.conf import arg

from resight.base.errors import require, require_extra
from resight.base.processes import is_lead

if TYPE_CHECKING:
    from resight.gallery.entries import Entry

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


def run(command: Callable[..., Any], arguments: list[str]) -> None:
    """Parse the arguments by the command's signature, and call it."""
    name = command.__name__
    if name == "train" and arguments and not arguments[0].startswith("-"):
        require_extra("train", "torch", "timm")
        from resight.cli.training import train_with

        command, name, arguments = train_with(arguments[0]), f"train {arguments[0]}", arguments[1:]
    arguments = _merge_repeats(command, arguments)
    if name == "watch":
        command, arguments = _without_addresses(command, arguments)
    tyro.cli(command, prog=f"resight {name}", args=arguments, config=[tyro.conf.FlagCreatePairsOff])


def _without_addresses(
    command: Callable[..., Any], arguments: list[str]
) -> tuple[Callable[..., Any], list[str]]:
    """The parser repeats what it cannot place, and an address may hold a password."""
    words = [p for word in arguments for p in (word.split("=", 1) if word[:2] == "--" else [word])]
    stand_ins = {
        word: f"(address {n})" for n, word in enumerate(words) if re.search("[@?]|://", word)
    }
    real = {stand_in: word for word, stand_in in stand_ins.items()}

    def restored(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(restored, value))
        return type(value)(real[str(value)]) if str(value) in real else value

    @functools.wraps(command)
    def call(*positional: Any, **named: Any) -> Any:
        return command(*restored(positional), **{k: restored(v) for k, v in named.items()})

    return call, [stand_ins.get(word, word) for word in words]


def _merge_repeats(command: Callable[..., Any], arguments: list[str]) -> list[str]:
    """`--data a --data b` means `--data a b`. Another option cannot be given two values.

    tyro alone would keep only the last.
    """
    plural = {
        "--" + name.replace("_", "-")
        for name, parameter in inspect.signature(command).parameters.items()
        if re.match(r"list\[|tuple\[\w+, \.\.\.\]", str(parameter.annotation))
    }
    groups: list[list[str]] = [[]]
    current = groups[0]
    repeats = []
    for word in arguments:
        if not word.startswith("--"):
            current.append(word)
            continue
        name, equals, value = word.partition("=")
        name = name.replace("_", "-")
        earlier = next((g for g in groups if g and g[0].partition("=")[0] == name), None)
        if name in plural and earlier:
            current = earlier
        elif equals and name not in plural:
            groups.append(current := [f"{name}={value}"])
        else:
            groups.append(current := [name])
        if equals and name in plural:
            current.append(value)
        if earlier and name not in plural:
            repeats.append((name, earlier, current))
    for name, first, second in repeats:
        values = ([*group[0].split("=", 1)[1:], *group[1:]] for group in (first, second))
        require(next(values) == next(values), f"{name} takes one value, and was given twice.")
    return [word for group in groups for word in group]


def show(value: object, text: str, as_json: bool) -> None:
    if is_lead():
        print(json.dumps(value, indent=2) if as_json else printable(text))


def printable(text: str) -> str:
    """Names of files and people can neither control the terminal nor fail to print in it."""
    text = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    return text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, without those that are empty in every row."""
    columns = [
        [name, *("" if cell is None else str(cell) for cell in cells)]
        for name, *cells in zip(header, *rows)
        if any(cell is not None for cell in cells)
    ]
    widths = [max(map(len, column)) for column in columns[:-1]] + [0]
    padded = ([cell.ljust(width) for cell in column] for column, width in zip(columns, widths))
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded))


def who(entry: "Entry") -> str | None:
    """A name, with a question mark if it is a guess, or else the person's id."""
    return f"{entry.person}?" if entry.guess else entry.person or entry.linked
