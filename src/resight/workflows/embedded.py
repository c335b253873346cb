"""A set's test pictures as vectors, and their scores under a protocol."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import batched
from typing import TYPE_CHECKING

import numpy as np

from resight.base.errors import ResightError, require
from resight.base.progress import note_skipped, progress
from resight.base.types import Array
from resight.data.checks import scoring_obstacle
from resight.data.protocols import single_shots
from resight.data.samples import Dataset, Protocol, Sample, Split
from resight.inference.embedder import Embedder
from resight.metrics.neighbours import unit
from resight.metrics.ranking import Scores, mean_scores, score

if TYPE_CHECKING:
    from resight.metrics.rerank import Rerank

CHUNK = 8192
"""Pictures whose vectors are held at a time, before they join their tracklets."""


@dataclass(frozen=True)
class Embedded:
    """A tracklet is one row, and its first readable frame stands for it."""

    dataset: Dataset
    vectors: Array
    rows: dict[Sample, int]
    pooled: dict[tuple[str | None, str | None], Array]
    """For multi-query scoring, what takes the place of a query of this person and camera."""

    def trials(self, protocol: Protocol) -> list[Dataset]:
        """The queries and the gallery of each ranking that the protocol averages over."""
        clothes = self.dataset.clothes if protocol.other_clothes else {}
        found = []
        for split in protocol.splits:
            query = [sample for sample in split.query if sample in self.rows]
            whole = [sample for sample in split.gallery if sample in self.rows]
            for gallery in single_shots(whole) if protocol.single_shot else [whole]:
                trial = replace(self.dataset, query=query, gallery=gallery, chosen=(protocol,))
                found.append(replace(trial, clothes=clothes))
        return found

    def sides(self, trial: Dataset) -> tuple[Array, Array]:
        query = [self.pooled.get(s[1:], self.vectors[self.rows[s]]) for s in trial.query]
        return np.stack(query), self.vectors[[self.rows[sample] for sample in trial.gallery]]

    def score(self, protocol: Protocol, rerank: "bool | Rerank", expand: int) -> Scores:
        return mean_scores([self._score(trial, rerank, expand) for trial in self.trials(protocol)])

    def _score(self, trial: Dataset, rerank: "bool | Rerank", expand: int) -> Scores:
        labels = {}
        for name, side in (("query", trial.query), ("gallery", trial.gallery)):
            labels[f"{name}_ids"] = np.array([sample.person for sample in side])
            if trial.camera_filter:
                labels[f"{name}_cameras"] = np.array([sample.camera for sample in side])
            if trial.clothes:
                labels[f"{name}_clothes"] = np.array([trial.clothes[s.path] for s in side])
        scores = score(*self.sides(trial), rerank=rerank, expand=expand, **labels)
        return replace(scores, protocol=scores.protocol | {"gallery": len(trial.gallery)})


def protocols_of(dataset: Dataset) -> tuple[Protocol, ...]:
    """A set that names no protocol has one all the same: its queries against its gallery."""
    own = Split(dataset.train, dataset.query, dataset.gallery)
    return dataset.chosen or (Protocol("", "", (own,), seeded=dataset.seeded_split),)


def embed_test(
    embedder: Embedder, dataset: Dataset, flip: bool = False, multi_query: bool = False
) -> Embedded:
    """Each picture is embedded once, however many splits and protocols have it."""
    _require_scorable(dataset)
    extra = []
    if multi_query:
        require(
            dataset.extra_queries, "Multi-query scoring needs a gt_bbox folder, as Market-1501's."
        )
        views = {sample[1:] for sample in dataset.query}
        extra = [sample for sample in dataset.extra_queries if sample[1:] in views]
    splits = [split for protocol in protocols_of(dataset) for split in protocol.splits]
    sides = [*(side for split in splits for side in (split.query, split.gallery)), extra]
    samples = list(dict.fromkeys(sample for side in sides for sample in side))
    skipped: dict[str, str] = {}
    vectors, rows = _embed(embedder, samples, dataset.tracklets, flip, skipped)
    dataset = replace(dataset, extra_queries=extra).without(skipped)
    _require_scorable(dataset)
    more = defaultdict(list)
    for sample in dataset.extra_queries:
        more[sample[1:]].append(rows[sample])
    pooled = {view: vectors[own].mean(axis=0) for view, own in more.items()}
    return Embedded(dataset, vectors, rows, pooled)


def _embed(
    embedder: Embedder,
    samples: list[Sample],
    tracklets: dict[str, str],
    flip: bool,
    skipped: dict[str, str],
) -> tuple[Array, dict[Sample, int]]:
    """A row for each picture, or the mean of each tracklet's frames."""
    count = len({tracklets.get(sample.path, sample) for sample in samples})
    sums = np.zeros((count, embedder.dimensions), np.float32)
    rows: dict[Sample, int] = {}
    firsts: dict[str | Sample, Sample] = {}
    with progress("Embedding", len(samples)) as advance:
        for chunk in batched(samples, CHUNK):
            vectors = embedder.embed_samples(chunk, skipped, flip, advance)
            for sample, vector in zip((s for s in chunk if s.path not in skipped), vectors):
                first = firsts.setdefault(tracklets.get(sample.path, sample), sample)
                sums[rows.setdefault(first, len(rows))] += vector
    return unit(sums[: len(rows)]), rows


def _require_scorable(dataset: Dataset) -> None:
    if obstacle := scoring_obstacle(dataset):
        note_skipped(dataset.skipped)
        raise ResightError(obstacle)
