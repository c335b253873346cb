"""Commands about training and the papers."""

import shlex
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

import resight
from resight.cli import printing
from resight.cli.options import Camera, Device, Json, ModelPath
from resight.cli.printing import show


def train(recipe: str, /) -> None:
    """Train a recipe: resight train RECIPE --data DIR --out RUN

    `resight train RECIPE --help` lists its settings, each of which is an option.

    Args:
        recipe: resnet50, sr-resnet50, bcdnet, sprint, best, quick, compact, or FILE.py:NAME.
    """
    raise resight.ResightError(
        f"Name the recipe first: resight train {recipe} --data DIR --out RUN"
    )


def demo(
    footage: bool = False,
    out: Path = Path("resight-demo"),
    device: Device = None,
    json: Json = False,
) -> None:
    """Train, score, index and search on generated people. Nothing is downloaded.

    Args:
        footage: Go from generated footage to its people and their report, with no training.
        out: The folder to work in.
    """
    if footage:
        site = resight.demo_site(out)
        lines = [
            f"{site.report.people} people in {site.report.visits} visits.",
            f"Open the report: {site.page}",
            f"Or see them on the page: resight serve --gallery {shlex.quote(str(site.gallery))}",
        ]
        places = {"gallery": str(site.gallery), "report": str(site.page)}
        show(places | {"people": site.report.people}, "\n".join(lines), json)
        return
    done = resight.demo(out, device=device)
    value = {"untrained": done.untrained.as_dict(), "trained": done.trained.as_dict()}
    lines = [
        f"Untrained: {done.untrained}",
        f"Trained:   {done.trained}",
        f"Search results: {done.matches}",
        f"Open the report: {done.report}",
    ]
    show(value | {"matches": str(done.matches), "report": str(done.report)}, "\n".join(lines), json)


def reproduce(
    table: str,
    /,
    data: list[Path],
    out: Path,
    size: Literal["paper", "quick", "tiny"] = "paper",
    epochs: float | None = None,
    seeds: tuple[int, ...] = (0,),
    rows: list[str] | None = None,
    weights: str | None = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Run a table from either paper, and print it beside the paper's figures. It resumes.

    Args:
        table: bcd-1 to bcd-8, bcd-k, bcd-beta, bcd-gamma, or sr-2 to sr-13.
        data: One or more data sets. Each gets its own rows.
        out: The folder for the runs, TABLE.md and TABLE.csv.
        size: The paper's networks, small ones for a CPU, or tiny ones for generated people.
        epochs: Shorten the schedule to this.
        seeds: Train each row once for each of these.
        rows: Run only the rows with these names. With no name, only write the table.
        weights: The backbone's start: imagenet, random, or a safetensors file.
    """
    done = resight.reproduce(
        table,
        data,
        out,
        size=size,
        epochs=epochs,
        seeds=seeds,
        rows=rows,
        weights=weights,
        device=device,
    )
    show(done.rows, f"{_rows_text(done.rows)}\nWrote {out / table}.md and .csv", json)


def _rows_text(rows: list[dict[str, Any]]) -> str:
    """The main columns, which fit a terminal. The files have them all."""
    header = "row", "rank-1", "mAP", "GMACs", "paper's", "status"
    blocks = []
    for data, own in groupby(rows, itemgetter("data")):
        cells = [
            (row["row"], row["rank1"], row["mAP"], row.get("gmacs"), _papers(row), row["status"])
            for row in own
        ]
        blocks.append(f"On {data}:\n{printing.table(header, cells)}")
    return "\n\n".join(blocks)


def _papers(row: dict[str, Any]) -> str | None:
    return None if row["paper_mAP"] is None else f"{row['paper_rank1']} / {row['paper_mAP']}"


def explain(
    images: list[Path],
    /,
    model: ModelPath = None,
    out: Path = Path(),
    camera: Camera = None,
    json: Json = False,
) -> None:
    """Draw Grad-CAM for each part, channel-to-part maps, row responses and more.

    Args:
        images: Pictures or folders. Exactly two pictures are explained as a pair.
        out: The folder for the figures.
    """
    written = [str(path) for path in resight.explain(images, model, out, camera)]
    show(written, "\n".join(f"Wrote {path}" for path in written), json)
