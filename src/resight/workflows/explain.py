"""Drawing what a model looks at."""

from collections.abc import Iterable
from pathlib import Path

from resight.base import files
from resight.base.errors import require, require_extra
from resight.base.progress import note
from resight.base.types import StrPath
from resight.data.own import list_files
from resight.reports.figures import draw_all
from resight.spec.finding import ModelSource, read_model

MOST_PICTURES = 250


def explain(
    paths: StrPath | Iterable[StrPath],
    model: ModelSource = None,
    out: StrPath = ".",
    camera: str | None = None,
) -> list[Path]:
    """Write `explain-*.png` into `out`. Exactly two pictures are explained as a pair.

    Args:
        paths: Pictures or folders.
        model: A name, a file, a run folder or an embedder. The default is the built-in model.
        out: The folder for the figures.
        camera: The camera that took them, for an adapted model.

    Example:
        >>> explain("person.jpg", "bcdnet", "figures")  # doctest: +SKIP
    """
    require_extra("train", "torch", "timm")
    from resight.reports.attention_maps import look

    found = [sample.path for sample in list_files(paths)]
    require(found, "There are no pictures under those paths.")
    if len(found) > MOST_PICTURES:
        found = found[:: -(-len(found) // MOST_PICTURES)]
        note(f"Using {len(found)} of the pictures.")
    drawn = draw_all(look(read_model(model).trainable("explain"), found, [camera] * len(found)))
    return [files.write(Path(out, f"explain-{name}.png"), png) for name, png in drawn.items()]
