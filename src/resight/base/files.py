"""Writing files so that a crash, a full disk or a second writer cannot damage them."""

import glob
import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

from resight.base.errors import ResightError, require
from resight.base.types import StrPath

ABANDONED = 3600
"""Seconds without a change after which a partial file is taken for a killed writer's."""


class Busy(ResightError):
    """Another writer kept a folder for longer than this one would wait."""


def partial_file(path: Path) -> Path:
    """Where a file lies until it is whole. No two writers get the same."""
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")


def remove_partial_files(folder: Path, of: str = "*", idle: float = ABANDONED) -> None:
    for leftover in folder.glob(f".{of}.*.partial"):
        with suppress(OSError):
            if not idle or time.time() - leftover.stat().st_mtime > idle:
                leftover.unlink()


@contextmanager
def replacing(path: StrPath) -> Iterator[IO[bytes]]:
    """A stream whose bytes take the place of `path` only once they are all on the disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_partial_files(path.parent, glob.escape(path.name))
    partial = partial_file(path)
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: StrPath, content: bytes | str) -> Path:
    with replacing(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
    return Path(path)


def write_json(path: StrPath, value: object) -> None:
    write(path, json.dumps(value, indent=2) + "\n")


@contextmanager
def sole_writer(folder: Path, wait: float = 0) -> Iterator[None]:
    """Hold the folder's lock, and clear away what a killed writer left."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        raise Busy(
            f"Another process is writing to {folder}. Try again when it has finished."
        ) from None
    try:
        remove_partial_files(folder, idle=0)
        yield
    finally:
        lock.release()


def from_here(path: str) -> str:
    """A path as the user would type it, if it lies under the working folder."""
    return path.removeprefix(os.path.join(os.getcwd(), ""))


def file_digest(path: StrPath) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


@contextmanager
def patching(path: Path) -> Iterator[IO[bytes]]:
    """A file to change in place, made if need be. The changes are on the disk at the end."""
    path.parent.mkdir(exist_ok=True)
    with open(
        os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666), "r+b"
    ) as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


def check_output(path: StrPath | None, kind: Literal["CSV", "HTML"]) -> None:
    """Refuse to write over a file of another kind, such as a picture or a table of inputs."""
    if path is None or not os.path.exists(path):
        return
    require(os.path.isfile(path), f"{path} is not a file. Name the {kind} file to write.")
    with open(path, "rb") as stream:
        head = stream.read(64).lower().removeprefix(b"\xef\xbb\xbf")
    own = (
        (b"query,rank,", b"person,name,source,", b"person,name,camera,zone,")
        if kind == "CSV"
        else (b"<!doctype html", b"<html")
    )
    require(
        not head or head.startswith(own),
        f"{path} exists and is not {kind} that resight wrote, so it is left alone. "
        "Give another name.",
    )
