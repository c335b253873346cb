"""The evaluation report: scores, ranked matches and the papers' figures."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from resight.base.types import Array, StrPath
from resight.data.samples import Dataset, Sample
from resight.metrics.ranking import Scores, similarities
from resight.reports import figures
from resight.reports.pages import write_page
from resight.spec.model import Model, Trained

if TYPE_CHECKING:
    from resight.metrics.rerank import Rerank

QUERIES, MATCHES, HEAT_MAPS = 10, 10, 4
PICTURES, PICTURES_FOR_PARTS = 12, 48
"""How many the figures rest on. The t-SNE of a model with parts takes more."""


class Shown(NamedTuple):
    name: str
    model: Model
    scores: Scores
    query: Array
    gallery: Array


def write_report(
    out: StrPath, dataset: Dataset, shown: Sequence[Shown], rerank: "bool | Rerank", expand: int
) -> Path:
    """`dataset` has the queries and the gallery of the first trial, which gives the examples."""
    ranks = shown[0].scores.first_match[: len(dataset.query)]
    by_difficulty = np.argsort(ranks, kind="stable")[np.count_nonzero(ranks == 0) :]
    chosen = _spread(by_difficulty.tolist(), QUERIES)
    rankings = [_rankings(dataset, each, chosen, rerank, expand) for each in shown]
    examples = [
        (dataset.query[row], [(each.name, own[row]) for each, own in zip(shown, rankings)])
        for row in chosen
    ]
    plots = {"Matching characteristic": figures.cmc({each.name: each.scores for each in shown})}
    model = shown[0].model
    if isinstance(model, Trained) and model.spec.attention.block != "custom" and find_spec("timm"):
        from resight.reports.attention_maps import look

        count = PICTURES_FOR_PARTS if model.spec.head == "parts" else PICTURES
        samples = [dataset.query[row] for row in _spread(range(len(ranks)), count)]
        seen = look(model, [s.path for s in samples], [s.camera for s in samples], HEAT_MAPS)
        plots |= {figures.TITLES[name]: png for name, png in figures.draw_all(seen).items()}
    return write_page(out, "evaluation.html", shown=shown, examples=examples, figures=plots)


def _spread(items: Sequence[int], most: int) -> list[int]:
    return [items[n] for n in np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]


def _rankings(
    dataset: Dataset, shown: Shown, rows: list[int], rerank: "bool | Rerank", expand: int
) -> dict[int, list[tuple[Sample, float]]]:
    """The best matches of the chosen queries, as scoring saw them."""
    found, filtered, clothes = {}, dataset.camera_filter, dataset.clothes

    def is_ignored(query: Sample, match: Sample) -> bool:
        same_camera = filtered and query.camera == match.camera
        same_clothes = bool(clothes) and clothes[query.path] == clothes[match.path]
        return query.person == match.person and (same_camera or same_clothes)

    chunks = similarities(shown.query, shown.gallery, rerank, expand)
    for row, scores in enumerate(scores for chunk in chunks for scores in chunk):
        if row in rows:
            query = dataset.query[row]
            ranked = ((dataset.gallery[n], float(scores[n])) for n in np.argsort(-scores))
            found[row] = [each for each in ranked if not is_ignored(query, each[0])][:MATCHES]
    return found
