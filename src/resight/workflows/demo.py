"""The whole story on generated people."""

from dataclasses import dataclass, replace
from pathlib import Path

from resight.base.progress import note
from resight.base.types import StrPath
from resight.data.generated import generate
from resight.gallery.gallery import Gallery
from resight.inference.embedder import load
from resight.metrics.ranking import Scores
from resight.training.presets import BCDNET, resized_recipe
from resight.workflows.datasets import read_dataset
from resight.workflows.evaluate import evaluate
from resight.workflows.search import search_files, write_contact_sheet
from resight.workflows.train import train


@dataclass(frozen=True)
class Demo:
    untrained: Scores
    trained: Scores
    matches: Path
    report: Path


def demo(
    out: StrPath = "resight-demo", people: int = 240, epochs: float = 10, device: str | None = None
) -> Demo:
    """Draw people, train a small BCD-Net from nothing, score it, index a gallery and search it.

    Args:
        out: The folder to work in.
        people: How many to draw.
        epochs: How long to train.
        device: cpu, cuda, cuda:N or mps. The default is the best here.

    Example:
        >>> print(demo().trained)  # doctest: +SKIP
    """
    folder, recipe = Path(out), replace(resized_recipe(BCDNET, "tiny"), epochs=epochs)
    note(f"1/4 Drawing {people} people, each seen by three cameras.")
    dataset = read_dataset(generate(folder / f"people-{people}", people))
    note("2/4 Training a small BCD-Net.")
    untrained = train(recipe, dataset, folder / "untrained", device=device, epochs=0)
    model = train(recipe, dataset, folder / "run", device=device)
    note("3/4 Scoring it on people that it never saw.")
    before = evaluate(load(untrained, device, runtime="torch"), dataset)
    embedder = load(model, device)
    after = evaluate(embedder, dataset, report=folder / "report.html")
    note("4/4 Indexing their pictures, and searching them.")
    gallery = Gallery(folder / "gallery", embedder)
    gallery.add(Path(dataset.gallery[0].path).parent)
    results = search_files(gallery, [sample.path for sample in dataset.query[:18:3]])
    write_contact_sheet(gallery, results, folder / "matches.html")
    return Demo(before, after, folder / "matches.html", folder / "report.html")
