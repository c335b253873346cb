"""A site's jobs without PyTorch: python tests/light.py A_MODEL_TRAINED_ELSEWHERE, in an empty folder."""

import sys
from importlib.util import find_spec
from pathlib import Path

import graphs
import scenes
from fastapi import FastAPI

import resight
from resight.cli.main import main
from resight.web.app import create_app


def run(line):
    main(line.split())


def refused(line):
    try:
        run(line)
    except SystemExit as stopped:
        return str(stopped)
    raise AssertionError(f"{line} ran")


assert not find_spec("torch")
resight.generate("set", 60, cameras=2, shots=4)
query = sorted(Path("set/query").iterdir())[0]
scenes.film(Path("door.mp4"), scenes.abreast(range(3)), 3)
scenes.write_detector(Path("detector.onnx"))
graphs.write_onnx("theirs.onnx")
Path("theirs.pth").touch()

run("index door.mp4 --gallery site --detector detector.onnx")
run("link --gallery site --annotate annotated")
assert len(resight.Gallery("site").people()) == 3
assert isinstance(create_app(resight.Gallery("site")), FastAPI)
run("convert theirs.onnx --input rgb-1 --out theirs")
run(f"adapt set --quick --model {sys.argv[1]}+theirs --out adapted")
run("index set/bounding_box_test --gallery crops --model adapted")
run("calibrate --data set --gallery crops")
run(f"search {query} --gallery crops --html found.html")
run(f"evaluate --data set --model {sys.argv[1]} --report report.html")
run(f"export --model {sys.argv[1]} --for boxmot --int8 --data set/query --out own.onnx")
for line in ("models", "info", "info bcdnet", "info crops", "data set", f"compare {query} {query}"):
    run(line)
for line in (
    "train quick --data set --out run",
    "adapt set --out full",
    "convert theirs.pth --out checkpoint",
    f"explain {query}",
    "reproduce sr-2 --data set --out runs",
    "demo",
):
    assert "from the 'train' extra. Run: pip install" in (message := refused(line)), message
print("All done without PyTorch.")
