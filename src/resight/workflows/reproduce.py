"""Running a paper's table."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from resight.base import files, processes
from resight.base.errors import ResightError, require
from resight.base.progress import note
from resight.base.types import StrPath
from resight.data.checks import scoring_obstacle
from resight.data.samples import Dataset, digest
from resight.data.tables import to_csv
from resight.inference.embedder import Embedder, load
from resight.models.network import measure
from resight.training.presets import Size, resized_recipe
from resight.training.recipe import Recipe
from resight.training.tables import TABLES, Row, Table
from resight.workflows.datasets import read_dataset
from resight.workflows.evaluate import evaluate
from resight.workflows.train import run_settings, train


@dataclass(frozen=True)
class Reproduction:
    rows: list[dict[str, Any]]
    """Scores are percentages, as in the papers, and None for a row that was not run."""
    markdown: str


def reproduce(
    table: str,
    data: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    size: Size = "paper",
    epochs: float | None = None,
    seeds: Sequence[int] = (0,),
    rows: Sequence[str] | None = None,
    weights: str | None = None,
    device: str | None = None,
) -> Reproduction:
    """Train and score a table's rows on each data set, and write `out/TABLE.md` and `.csv`.

    Results already in `out` are shown too, and tables share the rows that they have in common.

    Args:
        table: Such as "bcd-1" or "sr-2".
        data: One or more data sets. Each gets its own rows.
        out: The folder for the runs and the table.
        size: "paper", "quick" for a CPU, or "tiny" for generated people.
        epochs: Shorten the schedule to this.
        seeds: Train each row once for each of these.
        rows: The names of the rows to run now. The default is all.
        weights: The backbone's start: "imagenet", "random" or a safetensors file.
        device: cpu, cuda, cuda:N or mps. The default is the best here.

    Example:
        >>> print(reproduce("bcd-1", "market", "runs", size="quick").markdown)  # doctest: +SKIP
    """
    require(table in TABLES, f"There is no table {table!r}. Choose from {', '.join(TABLES)}.")
    require(seeds, "Give at least one seed.")
    layout, folder = TABLES[table], Path(out)
    names = {row.name.lower(): row.name for row in layout.rows}
    wanted = set(names) if rows is None else {name.lower() for name in rows}
    require(wanted <= set(names), f"The rows of {table} are: {'; '.join(names.values())}.")
    datasets = [
        read_dataset(path) for path in ([data] if isinstance(data, str | PathLike) else data)
    ]
    for dataset in datasets:
        if obstacle := scoring_obstacle(dataset):
            raise ResightError(obstacle)
    changes = {"epochs": epochs, "weights": weights}
    changes = {key: value for key, value in changes.items() if value is not None}

    def recipe_of(row: Row) -> Recipe:
        return resized_recipe(row.recipe, size).changed(changes)

    def results_of(dataset: Dataset, row: Row, run_now: bool) -> list[dict[str, Any]]:
        job = _Job(row, dataset, folder, table.startswith("bcd"), size, device)
        recipes = (replace(recipe_of(row), seed=seed) for seed in dict.fromkeys(seeds))
        return [result for recipe in recipes if (result := job.result(recipe, run_now))]

    def line_of(dataset: Dataset, row: Row) -> dict[str, Any]:
        if not _has_queries(dataset, row):
            line = _line(layout, row, recipe_of(row), dataset, [])
            return line | {"status": "not run: no gt_bbox folder"}
        return _line(layout, row, recipe_of(row), dataset, results_of(dataset, row, run_now=False))

    cells = list(product(datasets, layout.rows))
    for dataset, row in cells:
        if row.name.lower() in wanted and _has_queries(dataset, row):
            results_of(dataset, row, run_now=True)
    # All are read last, since another process may have been running the others.
    lines = [line_of(dataset, row) for dataset, row in cells]
    if table.startswith("bcd"):
        costs = ("gmacs", "paper_gmacs", "ms_a_picture")
        lines = [{key: value for key, value in line.items() if key not in costs} for line in lines]
    mirrored = ", mirrored" if table.startswith("bcd") else ""
    length = recipe_of(layout.rows[0]).epochs
    method = f"Size: {size}. Epochs: {length:g}. Last epoch{mirrored}, no re-ranking."
    method += "".join(
        f"\n{each.layout}: {len(each.train):,} training pictures and {len(each.query):,} queries."
        for each in datasets
    )
    markdown = _markdown(layout.title, method, lines)
    if processes.is_lead():
        files.write(folder / f"{table}.md", markdown)
        files.write(
            folder / f"{table}.csv", to_csv([*lines[0]], ([*line.values()] for line in lines))
        )
    return Reproduction(lines, markdown)


def _has_queries(dataset: Dataset, row: Row) -> bool:
    return not row.multi_query or bool(dataset.extra_queries)


@dataclass(frozen=True)
class _Job:
    row: Row
    dataset: Dataset
    folder: Path
    flip: bool
    size: Size
    device: str | None

    def result(self, recipe: Recipe, run_now: bool) -> dict[str, Any] | None:
        key = digest(
            [json.loads(json.dumps(run_settings(recipe, [self.dataset])), parse_int=float)]
        )[:10]
        name = re.sub(r"[^a-z0-9]+", "-", self.row.name.lower().replace("+", " plus")).strip("-")
        run = processes.on_lead(
            lambda: next(self.folder.glob(f"*-{key}"), self.folder / f"{name}-{key}")
        )
        tested = digest((Path(s.path).name, s.person, s.camera) for s in self.dataset.samples)
        file = run / f"scores-{digest([tested, self.flip, self.row.multi_query])[:8]}.json"
        if processes.on_lead(file.exists):
            return dict(json.loads(file.read_text()))
        if not run_now:
            return None
        note(f"{self.row.name}, seed {recipe.seed}, in {run}")
        model = train(recipe, self.dataset, run, device=self.device)
        # Tracing a tiny model for ONNX Runtime takes longer than scoring it.
        embedder = load(model, self.device, runtime="torch" if self.size == "tiny" else "auto")
        scores = evaluate(embedder, self.dataset, flip=self.flip, multi_query=self.row.multi_query)
        result = scores.as_dict() | {"ms_a_picture": _time_a_picture(embedder)}
        processes.on_lead(lambda: files.write_json(file, result))
        return result


def _time_a_picture(embedder: Embedder) -> float:
    count = 32 if embedder.device == "cpu" else 1024
    pictures = np.zeros((count, *embedder.model.trainable("A table").spec.input.size, 3), np.uint8)
    embedder.embed(pictures)
    started = time.perf_counter()
    embedder.embed(pictures)
    return 1000 * (time.perf_counter() - started) / count


def _line(
    table: Table, row: Row, recipe: Recipe, dataset: Dataset, results: list[dict[str, Any]]
) -> dict[str, Any]:
    """A set that the table does not cover stands beside the table's first set."""
    known = next((name for name in table.sets if dataset.layout.startswith(name)), table.sets[0])
    paper_rank1, paper_map = row.paper.get(known, (None, None))

    def mean(key: str, scale: float = 100) -> float | None:
        return (
            round(scale * float(np.mean([each[key] for each in results])), 2) if results else None
        )

    several = len(results) > 1
    seeds = f"{len(results)} seeds" if several else "1 seed"
    return {
        "row": row.name,
        "data": dataset.layout,
        "status": seeds if results else "not run",
        "rank1": mean("rank1"),
        "mAP": mean("mAP"),
        "mAP_sd": round(100 * np.std([r["mAP"] for r in results], ddof=1).item(), 2)
        if several
        else None,
        "paper_data": known,
        "paper_rank1": paper_rank1,
        "paper_mAP": paper_map,
        "gmacs": round(measure(recipe.model)["macs"] / 1e9, 3),
        "paper_gmacs": row.paper_gmacs,
        "ms_a_picture": mean("ms_a_picture", 1),
    }


def _markdown(title: str, method: str, lines: list[dict[str, Any]]) -> str:
    header = [key.replace("_", " ") for key in lines[0]]
    body = (["" if value is None else str(value) for value in line.values()] for line in lines)
    rows = (f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *body))
    return "\n".join([f"# {title}", "", method, "", *rows, ""])
