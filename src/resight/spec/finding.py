"""From what a user gives as a model, to the model."""

import os
from pathlib import Path

from resight.base.errors import ResightError, first_line, require
from resight.base.types import StrPath
from resight.spec import named
from resight.spec.model import Model, join
from resight.spec.modelfile import FILE_NAME, read_file

ModelSource = Model | StrPath | None
"""A model, its name, its file, its run folder, "hf://owner/name", or several of these with "+"
between them. None is the built-in model."""

TO_CONVERT = (".onnx", ".xml", ".bin", ".pth", ".pt", ".tar")


def read_model(source: ModelSource = None) -> Model:
    """Read a model. A file or a run of one's own comes before a named model.

    Args:
        source: A name, a file, a run folder, "hf://owner/name", or several with "+" between them.

    Example:
        >>> read_model("general+compact").dimensions
        1024
    """
    if isinstance(source, Model):
        return source
    if source is None:
        return named.NAMED[named.DEFAULT].read()
    text = os.fspath(source)
    if path := own_file(text):
        return _read_own(path)
    require(
        not os.path.isfile(os.path.join(text, "settings.json")),
        f"There is no model at {Path(text, FILE_NAME)}. The run is not finished.",
    )
    if text.lower() in named.NAMED:
        return named.NAMED[text.lower()].read()
    parts = [part.strip() for part in text.split("+")]
    if len(parts) > 1 and all(map(_is_known, parts)):
        return join([read_model(part) for part in parts], [_length(part) for part in parts])
    if text.startswith("hf://"):
        return read_file(_download(text.removeprefix("hf://")))
    missing = next(part for part in parts if not _is_known(part))
    raise ResightError(
        f"There is no model at {missing or text}. "
        f"Give a model file, a finished run, or one of {', '.join(named.NAMED)}."
    )


def own_file(source: StrPath) -> Path | None:
    """The user's file that this stands for, if there is one."""
    path = Path(source, FILE_NAME) if os.path.isdir(source) else Path(source)
    return path if os.path.isfile(path) else None


def _is_known(part: str) -> bool:
    return bool(part and own_file(part)) or part.lower() in named.NAMED or part.startswith("hf://")


def _length(part: str) -> float:
    path = own_file(part)
    known = named.recognised(path) if path else named.NAMED.get(part.lower())
    return known.length if known else named.USUAL_LENGTH


def _read_own(path: Path) -> Model:
    if known := named.recognised(path):
        return named.read_copy(known, path)
    try:
        return read_file(path)
    except ResightError:
        require(
            path.suffix.lower() not in TO_CONVERT,
            f"{path} is not a whole resight model. If it is someone else's graph or checkpoint, "
            f"make a model of it first: resight convert {path} --out MODEL",
        )
        raise


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, FILE_NAME))
    except Exception as error:  # the hub's client lets its transport's errors through
        raise ResightError(
            f"Cannot fetch {FILE_NAME} from hf://{repository} ({first_line(error)}). "
            "Check the name and the connection, or download the file and give its path."
        ) from None
