"""Commands that read a data set, and score a model on it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import resight
from resight.cli.options import Device, Folders, Json, ModelPath, Precision, Protocol, Split
from resight.cli.printing import show, table

if TYPE_CHECKING:
    from resight.metrics.ranking import Scores


def data(
    path: Path,
    /,
    folders: Folders = "person",
    protocol: Protocol = None,
    split: Split = None,
    json: Json = False,
) -> None:
    """Show what a data set holds, and what is wrong with it.

    Args:
        path: A data set's folder or CSV file.
    """
    found = resight.inspect_data(path, folders, protocol=protocol, split=split)
    show(found, data_text(found), json)


def data_text(found: dict[str, Any]) -> str:
    columns = "images", "people", "cameras", "tracklets"
    rows = [(split, *map(found[split].get, columns)) for split in ("train", "query", "gallery")]
    lines = [f"Layout: {found['layout']}", table(("split", "pictures", *columns[1:]), rows)]
    if protocols := found["protocols"]:
        lines.append(f"These are split {protocols[0]['splits'][0]} of the first protocol:")
        lines += [f"  {each['name']}: {each['about']}" for each in protocols]
    lines += [
        *found["notes"],
        *(f"Problem: {problem}" for problem in found["problems"]),
        f"Skipped {len(found['skipped'])} file(s)",
        *(f"  {each['path']}: {each['reason']}" for each in found["skipped"][:50]),
    ]
    return "\n".join(lines)


def evaluate(
    data: Path,
    model: ModelPath = None,
    rerank: bool = False,
    expand: int = 0,
    flip: bool = False,
    multi_query: bool = False,
    everyone: bool = False,
    protocol: Protocol = None,
    split: Split = None,
    same_camera: bool = False,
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
        everyone: In a set with no fixed split, score all people, not only the held-out ones.
        same_camera: Count matches from the query's own camera too.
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
        protocol=protocol,
        split=split,
        same_camera=same_camera,
        folders=folders,
        report=report,
        against=against,
        device=device,
        precision=precision,
    )
    show(scores.as_dict(), _scores_text(scores), json)


def _scores_text(scores: "Scores") -> str:
    facts = dict(scores.protocol)
    learnt = ", ".join(facts.pop("trained_on")) or "sets that its file does not name"
    used = ", ".join(f"{name}: {value}" for name, value in facts.items() if value)
    lines = [str(scores), f"{scores.queries} queries ({scores.skipped_queries} skipped); {used}"]
    if spread := scores.deviation:
        lines.append(
            f"The mean of {facts['trials']} trials, whose deviation is "
            f"{100 * spread['rank1']:.1f} for rank1 and {100 * spread['mAP']:.1f} for mAP."
        )
    if not facts["camera_filter"]:
        lines.append("The same-camera filter was off.")
    lines.append(f"The model was trained on {learnt}.")
    if scores.others:
        lines.append(table(("other protocols", ""), scores.others.items()))
    return "\n".join(lines)
