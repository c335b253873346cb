"""Commands about data sets, training and scores."""

from pathlib import Path

import resight
from resight.cli.options import Device, Folders, Json, ModelPath, Precision, show, table


def data(path: Path, /, folders: Folders = "person", json: Json = False) -> None:
    """Show what a data set holds, and what is wrong with it.

    Args:
        path: A data set's folder or CSV file.
    """
    found = resight.inspect_data(path, folders)
    rows = [(split, *found[split].values()) for split in ("train", "query", "gallery")]
    lines = [
        f"Layout: {found['layout']}",
        table(("split", "pictures", "people", "cameras"), rows),
        *found["notes"],
        *(f"Problem: {problem}" for problem in found["problems"]),
        f"Skipped {len(found['skipped'])} file(s)",
        *(f"  {each['path']}: {each['reason']}" for each in found["skipped"][:50]),
    ]
    show(found, "\n".join(lines), json)


def train(recipe: str, /) -> None:
    """Train a recipe: resight train RECIPE --data DIR --out RUN

    `resight train RECIPE --help` lists its settings, each of which is an option.

    Args:
        recipe: resnet50, sr-resnet50, bcdnet, quick, compact, sprint, best, or FILE.py:NAME.
    """


def evaluate(
    data: Path,
    model: ModelPath = None,
    rerank: bool = False,
    expand: int = 0,
    flip: bool = False,
    multi_query: bool = False,
    everyone: bool = False,
    report: Path | None = None,
    against: ModelPath = None,
    folders: Folders = "person",
    device: Device = None,
    precision: Precision = "auto",
    json: Json = False,
) -> None:
    """Score a model on a data set. Without --model, the built-in one.

    Args:
        data: A data set's folder or CSV file.
        rerank: Use k-reciprocal re-ranking.
        expand: Query expansion over this many neighbours.
        flip: Average each picture with its mirror image.
        multi_query: Query with the mean of the gt_bbox pictures of each person and camera.
        everyone: In a set with no split of its own, score all people, not the held-out quarter.
        report: Write an HTML report with ranked matches and figures.
    """
    scores = resight.evaluate(
        model,
        data,
        rerank=rerank,
        expand=expand,
        flip=flip,
        multi_query=multi_query,
        everyone=everyone,
        folders=folders,
        report=report,
        against=against,
        device=device,
        precision=precision,
    )
    used = ", ".join(f"{name}: {value}" for name, value in scores.protocol.items() if value)
    off = "" if scores.protocol["camera_filter"] else "\nThe same-camera filter was off."
    text = f"{scores}\n{scores.queries} queries ({scores.skipped_queries} skipped); {used}{off}"
    show(scores.as_dict(), text, json)
