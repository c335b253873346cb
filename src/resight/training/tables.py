"""The papers' tables: each row is a recipe, with the figures that the paper gives for it."""

from dataclasses import dataclass, field
from typing import Any

from resight.training.presets import BCDNET, RESNET50, SR_RESNET50
from resight.training.recipe import Recipe

MARKET, DUKE, OCCLUDED, MSMT = "Market-1501", "DukeMTMC-reID", "Occluded-Duke", "MSMT17"
DETECTED, LABELLED = "CUHK03-NP detected", "CUHK03-NP labelled"


@dataclass(frozen=True)
class Row:
    name: str
    recipe: Recipe
    paper: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    """Rank-1 and mAP in percent, by data set."""
    paper_gmacs: float | None = None
    multi_query: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Row]
    sets: tuple[str, ...] = (MARKET,)


def _bcd(name: str, changes: dict[str, Any], *figures: float) -> Row:
    """`figures` are rank-1 and mAP on the sets of Table I, in its order."""
    pairs = zip(figures[::2], figures[1::2])
    return Row(name, BCDNET.changed(changes), dict(zip((MARKET, MSMT, DETECTED, LABELLED), pairs)))


def _sr(
    name: str,
    changes: dict[str, Any],
    rank1: float | None = None,
    mean_ap: float | None = None,
    gmacs: float | None = None,
) -> Row:
    recipe = SR_RESNET50.changed(
        {f"model.attention.{key}": value for key, value in changes.items()}
    )
    if recipe == SR_RESNET50:
        return Row(name, recipe, _SR.paper, _SR.paper_gmacs)
    return Row(name, recipe, {MARKET: (rank1, mean_ap)}, gmacs)


_NO_SPATIAL = {"losses.part": 0, "losses.holistic": 0}
_NO_ATTENTION = {"model.parts.gate": "none", "losses.channel": 0}
_NEITHER = _NO_SPATIAL | _NO_ATTENTION

_PLUS = _bcd("Baseline+", _NEITHER, 94.7, 87.1, 80.9, 58.3, 76.8, 72.0, 80.4, 76.5)
_PLAIN_CA = _bcd(
    "Plain attention", _NO_SPATIAL | {"losses.channel": 0}, 94.9, 87.9, 81.6, 59.2, 78.8, 75.1, 81.2, 77.8
)  # fmt: skip
_BCCA = _bcd("BCCA", _NO_SPATIAL, 95.7, 88.5, 83.5, 61.9, 83.1, 77.9, 85.1, 80.6)
_SPATIAL = _bcd("Both spatial terms", _NO_ATTENTION, 95.7, 88.7, 83.1, 61.9, 82.0, 76.9, 84.3, 79.7)
_BCD = _bcd("BCD-Net", {}, 96.2, 89.5, 84.1, 63.7, 84.2, 78.7, 86.2, 81.6)

_RESNET = Row(
    "ResNet-50", RESNET50, {MARKET: (93.88, 86.11), DUKE: (86.36, 76.46), OCCLUDED: (49.73, 43.33)}, 4.053
)  # fmt: skip
_SR = Row(
    "SR-ResNet-50", SR_RESNET50, {MARKET: (95.43, 88.30), DUKE: (88.51, 77.91), OCCLUDED: (55.70, 48.29)}, 4.105
)  # fmt: skip


def _sweep(default: Row, key: str, values: dict[str, float]) -> list[Row]:
    """The paper plots its sweeps, so only the default setting has a printed figure."""
    recipes = {name: default.recipe.changed({key: value}) for name, value in values.items()}
    return [Row(n, r, default.paper if r == default.recipe else {}) for n, r in recipes.items()]


# fmt: off
TABLES = {
    "bcd-1": Table("BCD-Net, Table I: its components", [
        _bcd("Baseline", _NEITHER | {"losses.stripes": 0}, 94.4, 85.6, 77.3, 53.5, 74.1, 69.3, 78.7, 73.9),
        _PLUS,
        _PLAIN_CA,
        _BCCA,
        _bcd("Part term", _NO_ATTENTION | {"losses.holistic": 0}, 95.5, 88.5, 82.6, 60.9, 81.3, 76.6, 83.1, 79.4),
        _bcd("Holistic term", _NO_ATTENTION | {"losses.part": 0}, 95.2, 87.9, 81.9, 60.2, 80.6, 76.1, 82.1, 78.3),
        _SPATIAL,
        _BCD,
    ], (MARKET, MSMT, DETECTED, LABELLED)),
    "bcd-2": Table("BCD-Net, Table II: targets for the channel attention", [
        _PLUS,
        _bcd("One-hot vector", _NO_SPATIAL | {"losses.one_hot": True}, 95.4, 88.2, 82.4, 61.0),
        _bcd("No filtration", _NO_SPATIAL | {"losses.beta": 0}, 95.5, 88.4, 82.8, 61.2),
        _BCCA,
    ], (MARKET, MSMT)),
    "bcd-3": Table("BCD-Net, Table III: variants of the channel attention", [
        _PLUS,
        _bcd("Variant 1", _NO_SPATIAL | {"losses.each_picture": True}, 95.4, 88.4, 82.5, 61.0),
        _bcd("Variant 2", _NO_SPATIAL | {"model.parts.gate": "batch"}, 95.3, 88.1, 82.2, 60.4),
        _BCCA,
    ], (MARKET, MSMT)),
    "bcd-4": Table("BCD-Net, Table IV: targets for the part term", [
        _PLUS,
        _bcd("Hard label", _NO_ATTENTION | {"losses.inside": 1}, 95.4, 88.4, 82.4, 60.6),
        _SPATIAL,
    ], (MARKET, MSMT)),
    "bcd-5": Table("BCD-Net, Table V: Market-1501", [
        _BCD,
        Row("BCD-Net, multi-query", BCDNET, {MARKET: (97.0, 92.7)}, multi_query=True),
    ]),
    "bcd-6": Table("BCD-Net, Table VI: DukeMTMC-reID", [Row("BCD-Net", BCDNET, {DUKE: (91.1, 81.6)})], (DUKE,)),
    "bcd-7": Table("BCD-Net, Table VII: CUHK03", [_BCD], (DETECTED, LABELLED)),
    "bcd-8": Table("BCD-Net, Table VIII: MSMT17", [_BCD], (MSMT,)),
    "bcd-k": Table("BCD-Net, Fig. 7: the number of parts",
        _sweep(_BCD, "model.parts.count", {f"K={k}": k for k in (2, 3, 4, 6, 8, 12)})),
    "bcd-beta": Table("BCD-Net, Fig. 11: β",
        [_PLAIN_CA, *_sweep(_BCCA, "losses.beta", {f"β=1/{n}": 1 / n for n in (8, 6, 4, 3, 2)})]),
    "bcd-gamma": Table("BCD-Net, Fig. 11: γ",
        [_PLUS, *_sweep(_SPATIAL, "losses.inside", {f"γ={m / 4:.2f}": m for m in (0.4, 0.6, 0.8, 1.0)})]),
    "sr-2": Table("SR block, Table 2: three data sets", [_RESNET, _SR], (MARKET, DUKE, OCCLUDED)),
    "sr-3": Table("SR block, Table 3: other attention blocks", [
        *(_sr(name.upper(), {"block": name}) for name in ("cbam", "epsa", "gam")),
        _sr("SK", {"block": "sk"}, gmacs=118.202),
        _SR,
        _RESNET,
    ]),
    "sr-4": Table("SR block, Table 4: max pooling",
        [_sr("No max pool", {"sr.max_pool": False}, 94.89, 86.99, 4.060), _SR]),
    "sr-5": Table("SR block, Table 5: the scaling factor", [
        _sr("r=1", {"sr.reduction": 1}, None, 88.03, 4.219),
        *(_sr(f"r={r}", {"sr.reduction": r}) for r in (2, 4, 8, 16, 32)),
    ]),
    "sr-6": Table("SR block, Table 6: weightings", [
        _sr("Vectors, free", {"sr.weighting": "free"}),
        _sr("Vectors in (0,1)", {"sr.weighting": "sigmoid"}, 94.92, 88.10),
        _sr("Vectors summing to 1", {}),
        _sr("Scalars, free", {"sr.weights": "scalar", "sr.weighting": "free"}),
        _sr("Scalars in (0,1)", {"sr.weights": "scalar", "sr.weighting": "sigmoid"}, 94.71, 87.79),
        _sr("Scalars summing to 1", {"sr.weights": "scalar"}),
    ]),
    "sr-7": Table("SR block, Table 7: fusion",
        [_sr("Add", {"sr.fusion": "add"}, 94.98, 88.10), _sr("Concatenate", {})]),
    "sr-8": Table("SR block, Table 8: layer order", [
        _sr("C-R-B", {}),
        _sr("C-B-R", {"sr.order": "cbr"}),
        _sr("B-R-C", {"sr.order": "brc"}, 94.42, 86.72),
        _sr("B-C-R", {"sr.order": "bcr"}),
    ]),
    "sr-9": Table("SR block, Table 9: stages", [
        _RESNET,
        _sr("Stage 1", {"stages": (1,)}),
        _sr("Stage 2", {"stages": (2,)}, 95.28, 88.01),
        _sr("Stage 3", {"stages": (3,)}),
        _sr("Stage 4", {"stages": (4,)}, 94.33, 86.51),
        _SR,
    ]),
    "sr-10": Table("SR block, Table 10: placement", [
        _sr("Standard", {}),
        _sr("Pre", {"placement": "pre"}),
        _sr("Post", {"placement": "post"}, 89.01, 72.00),
        _sr("Identity", {"placement": "identity"}),
        _sr("Parallel", {"placement": "parallel"}, 92.52, 80.66, 4.542),
    ]),
    "sr-11": Table("SR block, Table 11: the regular sets", [_SR], (MARKET, DUKE)),
    "sr-12": Table("SR block, Table 12: Occluded-Duke", [_SR], (OCCLUDED,)),
    "sr-13": Table("SR block, Table 13: MSMT17, where the paper reports a gain of 5.47 / 3.75", [_RESNET, _SR], (MSMT,)),
}
# fmt: on
