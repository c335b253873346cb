"""Run benchmarks and print a Markdown table. Each makes its own generated input."""

import tempfile
from pathlib import Path

import tyro

from benchmarks import embedding, galleries, scoring, site, training

BENCHMARKS = {
    "score": scoring.score,
    "rerank": scoring.rerank,
    "embed": embedding.embed,
    "bcd-int8": embedding.bcd_int8,
    "export": embedding.export,
    "index": galleries.index,
    "search": galleries.search,
    "serve": galleries.serve,
    "train": training.train,
    "train-memory": training.memory,
    "evaluate": site.evaluate,
    "explain": site.explain,
    "adapt": site.adapt,
    "video": site.video,
    "link": site.link,
}


def main(names: tuple[str, ...] = tuple(BENCHMARKS), /, large: bool = False) -> None:
    print("| What | Result | Peak memory |\n| --- | --- | --- |")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            BENCHMARKS[name](Path(folder), large)


if __name__ == "__main__":
    tyro.cli(main)
