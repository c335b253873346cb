"""Scoring a model on a data set."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from resight.base import processes
from resight.base.errors import ResightError, option, require
from resight.base.progress import note, note_skipped
from resight.base.types import StrPath
from resight.data.checks import problems, scoring_obstacle
from resight.data.own import Folders
from resight.data.protocols import EVERYONE, with_everyone
from resight.data.provenance import training_sets, unseen
from resight.data.samples import Dataset, Protocol
from resight.inference.embedder import Embedder, Precision, load
from resight.metrics.ranking import Scores
from resight.spec.finding import ModelSource
from resight.workflows.datasets import read_dataset
from resight.workflows.embedded import Embedded, embed_test, protocols_of

if TYPE_CHECKING:
    from resight.metrics.rerank import Rerank


def evaluate(
    model: ModelSource | Embedder = None,
    data: StrPath | Dataset | None = None,
    *,
    rerank: "bool | Rerank" = False,
    expand: int = 0,
    flip: bool = False,
    multi_query: bool = False,
    everyone: bool = False,
    protocol: str | None = None,
    split: int | None = None,
    same_camera: bool = False,
    folders: Folders = "person",
    report: StrPath | None = None,
    against: ModelSource = None,
    device: str | None = None,
    precision: Precision = "auto",
) -> Scores:
    """Rank the gallery for each query, and score the rankings.

    A benchmark is scored by its usual protocol, and the result's `others` has its other ones.

    Args:
        model: The default is the built-in one.
        data: A data set's folder or CSV file.
        rerank: Use k-reciprocal re-ranking.
        expand: Query expansion over this many neighbours.
        flip: Average each picture with its mirror image.
        multi_query: Query with the mean of the gt_bbox pictures of each person and camera.
        everyone: Score all people, not only the held-out ones, in a set with no fixed split.
        protocol: Score by this protocol of the benchmark alone.
        split: Score this one of the protocol's splits, from 1, in place of their mean.
        same_camera: Count matches from the query's own camera too.
        report: An HTML file to write.
        against: A second model to show in the report.
        folders: What subfolders stand for, "person" or "camera".
        device: cpu, cuda, cuda:N or mps. The default is the best here.
        precision: "auto" is the fastest that the model and the device have.

    Example:
        >>> scores = evaluate("general", "people")
        >>> scores.mAP > 0.5
        True
    """
    if data is None:
        raise ResightError("Give the data set to score on: data=DIR.")
    require(
        report or against is None,
        f"{option('against')} shows a second model in the report: add {option('report')}.",
    )
    require(
        not everyone or (protocol in (None, EVERYONE) and split is None),
        f"{option('everyone')} is a protocol of its own. "
        f"Leave out {option('protocol')} and {option('split')}.",
    )
    embedders = [load(model, device, precision)]
    embedders += [] if against is None else [load(against, device, precision)]
    dataset = read_dataset(data, folders, protocol=protocol, split=split)
    if everyone:
        dataset = with_everyone(dataset)
    if same_camera:
        dataset = _with_same_camera(dataset)
    for embedder in embedders:
        dataset = unseen(dataset, embedder.model.trained_on, embedder.model.terms)

    tests = [embed_test(embedder, dataset, flip, multi_query) for embedder in embedders]
    dataset = tests[0].dataset
    note_skipped(dataset.skipped)
    for remark in (*dataset.notes, *problems(dataset, training=False)):
        note(remark)

    def scored(embedder: Embedder, test: Embedded, way: Protocol) -> Scores:
        scores = test.score(way, rerank, expand)
        used = {"flip": flip, "multi_query": multi_query} | _model_facts(embedder)
        return replace(scores, protocol=_set_facts(dataset, way, everyone) | scores.protocol | used)

    usual, *others = protocols_of(dataset)
    results = [scored(embedder, test, usual) for embedder, test in zip(embedders, tests)]
    others = [way for way in others if not any(map(scoring_obstacle, tests[0].trials(way)))]
    if report:
        from resight.reports.evaluation import Shown, write_report

        trial = tests[0].trials(usual)[0]
        shown = [
            Shown(name, embedder.model, scores, *test.sides(trial))
            for name, embedder, scores, test in zip(
                ("Model", "Second model"), embedders, results, tests
            )
        ]
        processes.on_lead(lambda: write_report(report, trial, shown, rerank, expand))
    rest = {way.name: scored(embedders[0], tests[0], way) for way in others}
    return replace(results[0], others=rest)


def _with_same_camera(dataset: Dataset) -> Dataset:
    twice = {s.path for s in dataset.query} & {s.path for s in dataset.gallery}
    require(
        not twice,
        f"{len(twice)} query pictures are in the gallery too, and would each find themselves. "
        f"Leave out {option('same_camera')}.",
    )
    return replace(dataset, same_camera=True)


def _set_facts(dataset: Dataset, way: Protocol, everyone: bool) -> dict[str, Any]:
    origin = "seeded" if way.seeded else "given"
    facts: dict[str, Any] = {"layout": dataset.layout}
    if way.name:
        numbers = [split.number for split in way.splits]
        facts |= {"name": way.name, "splits": numbers, "tracklets": bool(dataset.tracklets)}
    return facts | {
        "split": EVERYONE if everyone or way.name == EVERYONE else origin,
        "ties": "wrong matches first",
        "skipped_files": len(dataset.skipped),
    }


def _model_facts(embedder: Embedder) -> dict[str, Any]:
    return {
        "precision": embedder.precision,
        "site_wide_cameras": sorted(map(str, embedder.unknown_cameras)),
        "trained_on": training_sets(embedder.model.trained_on, embedder.model.terms),
    }
