"""Scoring a model on a data set."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from resight.base import processes
from resight.base.errors import ResightError, require
from resight.base.progress import note, note_skipped
from resight.base.types import Array, StrPath
from resight.data.checks import problems, scoring_obstacle
from resight.data.layouts import read_dataset
from resight.data.own import Folders
from resight.data.samples import Dataset
from resight.data.splits import pick_queries
from resight.inference.embedder import Embedder, Precision, load
from resight.metrics.neighbours import unit
from resight.metrics.ranking import Scores, score
from resight.spec.finding import ModelSource

if TYPE_CHECKING:
    from resight.metrics.rerank import Rerank


@dataclass(frozen=True)
class Embedded:
    """A set's readable test pictures, with their embeddings."""

    dataset: Dataset
    query: Array
    gallery: Array

    def score(self, rerank: "bool | Rerank" = False, expand: int = 0) -> Scores:
        sides = self.dataset.query, self.dataset.gallery
        query_ids, gallery_ids = (np.array([s.person for s in side]) for side in sides)
        ours, theirs = (
            np.array([s.camera for s in side]) if self.dataset.camera_filter else None
            for side in sides
        )
        return score(self.query, self.gallery, query_ids, gallery_ids, ours, theirs, rerank, expand)


def evaluate(
    model: ModelSource | Embedder = None,
    data: StrPath | Dataset | None = None,
    *,
    rerank: "bool | Rerank" = False,
    expand: int = 0,
    flip: bool = False,
    multi_query: bool = False,
    everyone: bool = False,
    folders: Folders = "person",
    report: StrPath | None = None,
    against: ModelSource = None,
    device: str | None = None,
    precision: Precision = "auto",
) -> Scores:
    """Rank the gallery for each query, and score the rankings.

    `everyone` scores all people of a set that has no split of its own, not only the held-out ones.
    `report` is an HTML file to write, and `against` a second model to show in it.
    """
    if data is None:
        raise ResightError("Give the data set to score on: data=DIR.")
    embedder = load(model, device, precision)
    dataset = read_dataset(data, folders)
    require(
        report or against is None, "--against shows a second model in the report: add --report."
    )
    if everyone:
        require(dataset.seeded_split, "--everyone is for sets without a split of their own.")
        query, gallery = pick_queries(dataset.samples)
        dataset = replace(dataset, train=[], query=query, gallery=gallery)
    embedded = embed_test(embedder, dataset, flip, multi_query)
    dataset = embedded.dataset
    note_skipped(dataset.skipped)
    for remark in (*dataset.notes, *problems(dataset, training=False)):
        note(remark)
    scores = embedded.score(rerank, expand)
    protocol = scores.protocol | {
        "layout": dataset.layout,
        "split": "everyone" if everyone else "seeded" if dataset.seeded_split else "given",
        "gallery": len(dataset.gallery),
        "flip": flip,
        "multi_query": multi_query,
        "precision": embedder.precision,
        "ties": "wrong matches first",
        "skipped_files": len(dataset.skipped),
        "site_wide_cameras": sorted(map(str, embedder.unknown_cameras)),
    }
    scores = replace(scores, protocol=protocol)
    if report:
        from resight.reports.evaluation import Shown, write_report

        shown = [Shown("Model", embedder.model, scores, embedded.query, embedded.gallery)]
        if against is not None:
            rival = load(against, device, precision)
            other = embed_test(rival, dataset, flip, multi_query)
            its_scores = other.score(rerank, expand)
            shown.append(Shown("Second model", rival.model, its_scores, other.query, other.gallery))
        processes.on_lead(lambda: write_report(report, dataset, shown, rerank, expand))
    return scores


def embed_test(
    embedder: Embedder, dataset: Dataset, flip: bool = False, multi_query: bool = False
) -> Embedded:
    _require_scorable(dataset)
    extra = []
    if multi_query:
        require(
            dataset.extra_queries, "Multi-query scoring needs a gt_bbox folder, as Market-1501's."
        )
        views = {(sample.person, sample.camera) for sample in dataset.query}
        extra = [s for s in dataset.extra_queries if (s.person, s.camera) in views]
    skipped: dict[str, str] = {}
    vectors = embedder.embed_samples(dataset.query + dataset.gallery + extra, skipped, flip)
    dataset = replace(dataset, extra_queries=extra).without(skipped)
    _require_scorable(dataset)
    query, gallery, more = np.split(vectors, np.cumsum([len(dataset.query), len(dataset.gallery)]))
    if multi_query:
        pooled = defaultdict(list)
        for sample, vector in zip(dataset.extra_queries, more):
            pooled[sample.person, sample.camera].append(vector)
        own = (pooled[s.person, s.camera] or [vector] for s, vector in zip(dataset.query, query))
        query = unit([np.mean(vectors, axis=0) for vectors in own])
    return Embedded(dataset, query, gallery)


def _require_scorable(dataset: Dataset) -> None:
    if obstacle := scoring_obstacle(dataset):
        note_skipped(dataset.skipped)
        raise ResightError(obstacle)
