"""The papers' figures, each as PNG bytes."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from resight.base.errors import install_command
from resight.base.progress import note
from resight.base.types import Array
from resight.metrics.ranking import Scores
from resight.reports.pages import png_of

if TYPE_CHECKING:
    from resight.reports.attention_maps import Seen

TITLES = {
    "grad-cam": "Grad-CAM",
    "channels": "The channel that votes most for each part",
    "rows": "Response by height, against its target",
    "attention": "t-SNE of the channel attention",
    "pair": "Which parts agree",
}
LEAST_FOR_TSNE = 3


def draw_all(seen: "Seen") -> dict[str, bytes]:
    """Every figure that suits the model and the number of pictures, by its key in TITLES."""
    pixels, parts = seen.pixels[: len(seen.cams)], range(1, len(seen.votes) + 1)
    channels = _favourite_channels(seen)
    headings = [f"part {k}" for k in parts] if seen.cams.shape[1] > 1 else ["whole"]
    drawn = {
        "grad-cam": heat_maps(pixels, seen.cams, headings, f"Grad-CAM of\n{seen.explained}"),
        "channels": heat_maps(
            pixels,
            seen.maps[:, channels],
            [f"part {k}\nch. {channel}" for k, channel in zip(parts, channels)],
            TITLES["channels"],
        ),
        "rows": row_responses(seen),
    }
    if len(seen.pixels) == 2:
        drawn["pair"] = agreement(seen)
    if seen.gates is not None and len(seen.gates) >= LEAST_FOR_TSNE:
        if find_spec("sklearn"):
            drawn["attention"] = attention_map(seen.gates)
        else:
            note(f"The t-SNE figure needs the 'papers' extra. Run: {install_command('papers')}")
    return drawn


def _favourite_channels(seen: "Seen") -> list[int]:
    """Ties, which few pictures always give, go to the stronger channel."""
    strength = seen.maps.max(axis=(2, 3)).mean(axis=0)
    return [int(np.lexsort((strength, votes))[-1]) for votes in seen.votes]


def _grid(rows: int, columns: int, size: tuple[float, float], **options: Any) -> tuple[Figure, Any]:
    figure = Figure(size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def heat_maps(pixels: Array, heat: Array, headings: Sequence[str], title: str) -> bytes:
    size = max(3, 1 + len(headings)), 0.7 + 2 * len(pixels)
    figure, grid = _grid(len(pixels), 1 + len(headings), size)
    for axes, picture, maps in zip(grid, pixels, heat):
        for axis in axes:
            axis.imshow(picture, extent=(0, 1, 2, 0))
            axis.set_axis_off()
        for axis, values in zip(axes[1:], maps):
            axis.imshow(values, "turbo", alpha=0.5, interpolation="bilinear", extent=(0, 1, 2, 0))
    for axis, heading in zip(grid[0, 1:], headings):
        axis.set_title(heading, fontsize=9)
    figure.suptitle(title, fontsize=10)
    return png_of(figure)


def row_responses(seen: "Seen") -> bytes:
    count, height = seen.rows.shape
    figure, (axes,) = _grid(1, count, (1.5 + 1.2 * count, 3), sharex=True, sharey=True)
    for number, (axis, response, target) in enumerate(zip(axes, seen.rows, seen.row_target), 1):
        axis.barh(range(height), response, label="response")
        edges = np.arange(height + 1) - 0.5
        axis.stairs(target, edges, orientation="horizontal", color="crimson", label="target")
        axis.set_title(f"part {number}" if count > 1 else "whole", fontsize=9)
    axes[0].invert_yaxis()
    axes[0].set_ylabel("row, from head to foot")
    axes[0].legend(fontsize=7, loc="lower right")
    return png_of(figure)


def attention_map(gates: Array) -> bytes:
    from sklearn.manifold import TSNE

    points = gates.reshape(-1, gates.shape[2])
    embedding = TSNE(perplexity=min(30, len(gates)), init="random", random_state=0)
    flat = embedding.fit_transform(points).reshape(*gates.shape[:2], 2)
    figure, ((axis,),) = _grid(1, 1, (5.5, 4))
    for part in range(gates.shape[1]):
        axis.scatter(*flat[:, part].T, s=14, label=f"part {part + 1}")
    axis.set(xticks=[], yticks=[])
    figure.legend(loc="outside right center")
    return png_of(figure)


def agreement(seen: "Seen") -> bytes:
    cosines = np.vecdot(*seen.regions)
    figure, ((left, bars, right),) = _grid(1, 3, (6, 3.4), width_ratios=(1, 2, 1))
    for axis, picture in zip((left, right), seen.pixels):
        axis.imshow(picture, aspect="auto")
        axis.set_axis_off()
    bars.bar_label(bars.barh(range(1, len(cosines) + 1), cosines), fmt="%.2f", padding=2)
    bars.set(xlim=(min(0, cosines.min()), 1.15), ylim=(len(cosines) + 0.5, 0.5))
    bars.set_title("Cosine of each part", fontsize=10)
    return png_of(figure)


def cmc(scores: dict[str, Scores]) -> bytes:
    figure, ((axis,),) = _grid(1, 1, (5.5, 3))
    ranks = range(1, 21)
    for name, own in scores.items():
        axis.plot(ranks, [100 * own.cmc(rank) for rank in ranks], marker=".", label=name)
    axis.set(xlabel="rank", ylabel="queries matched (%)", xticks=(1, 5, 10, 15, 20))
    axis.legend()
    return png_of(figure)
