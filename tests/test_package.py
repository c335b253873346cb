"""The package as a whole: its commands, its layers and its wheel."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import resight
from resight.cli.main import main

ROOT = Path(__file__).parents[1]
LAYERS = [
    "base",
    "data",
    "spec",
    "models",
    "metrics",
    "inference",
    "training",
    "video",
    "gallery",
    "live",
    "reports",
    "workflows",
    "web",
    "cli",
]


def test_imports_point_one_way():
    for level, layer in enumerate(LAYERS):
        for path in (ROOT / "src/resight" / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("resight."):
                    assert node.module.split(".")[1] in LAYERS[: level + 1], path


def test_every_public_name_resolves():
    assert all(getattr(resight, name).__name__ == name for name in dir(resight))


def test_index_and_search_need_no_pytorch(tmp_path, crops, python):
    script = f"""
import os, sys
from resight.cli.main import main
main(["--help"])
assert "numpy" not in sys.modules
main(["index", "crops", "--gallery", "site", "--device", "cpu"])
main(["search", {str(next(crops.rglob("*.jpg")))!r}, "--gallery", "site", "--device", "cpu"])
assert "torch" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    assert "16 embedded" in python("-c", script, cwd=tmp_path).stdout


def test_the_light_install_does_a_sites_jobs(tmp_path, small_model, python):
    script = f"""
import runpy, sys
from importlib.machinery import PathFinder
find, absent = PathFinder.find_spec, ("torch", "timm", "onnxscript", "transformers")
PathFinder.find_spec = lambda name, *rest: None if name in absent else find(name, *rest)
sys.path.insert(0, {str(ROOT / "tests")!r})
runpy.run_module("light")
"""
    assert "All done" in python("-c", script, small_model, cwd=tmp_path).stdout


def test_training_needs_no_inference_library(python):
    script = "import sys, resight.workflows.train; print(*sys.modules)"
    assert not {"onnx", "onnxruntime", "lancedb", "matplotlib"} & set(
        python("-c", script).stdout.split()
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("trian", "no command 'trian'"),
        ("train resnet5 --data x --out y", "Choose from resnet50"),
        ("train quick --data x --out y", "x does not exist"),
        ("train quick --data x --out y --model.input.height 99999", "from 16 to 1024"),
        ("train quick --data x --out y --losses.part 1", "--model.head parts"),
        ("evaluate --data . --model gone", "no model at gone"),
        ("search a.jpg --gallery none", "no gallery at none"),
        ("compare a.jpg b.jpg", "Cannot read a.jpg"),
        ("compare a.jpg b.jpg --device tpu", "not a device"),
    ],
)
def test_mistakes_get_one_message(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stopped:
        main(arguments.split())
    assert stopped.value.code
    assert cause in f"{stopped.value} {capsys.readouterr().err}"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("missing", "arguments", "package"),
    [
        ("av", "index v.mp4 --gallery g", ">="),
        ("fastapi", "serve --gallery g", "uvicorn"),
    ],
)
def test_a_missing_extra_gets_its_install_command(
    tmp_path, monkeypatch, missing, arguments, package
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, missing, None)
    Path("v.mp4").touch()
    with pytest.raises(SystemExit, match=f'needs {missing}.*pip install "{missing}.*{package}'):
        main(arguments.split())


def test_an_unreachable_hub_gets_one_line(tmp_path, people):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    for arguments, mend in (
        (["train", "quick", "--data", people, "--out", tmp_path / "run"], "--weights FILE"),
        (["embed", people, "--model", "hf://a/b", "--out", tmp_path / "v.npz"], "give its path"),
    ):
        command = [sys.executable, "-m", "resight", *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 1 and "Traceback" not in done.stderr
        assert mend in done.stderr.splitlines()[-1]


def test_the_wheel_works_outside_the_checkout(tmp_path, crops, python):
    target = tmp_path / "installed"
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    python("-m", "pip", "install", "--no-deps", "--target", target, *tmp_path.glob("*.whl"))
    shipped, source = (
        {p.relative_to(top) for p in top.rglob("*.*") if p.suffix != ".pyc"}
        for top in (target / "resight", ROOT / "src/resight")
    )
    assert shipped == source
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    assert str(target) in python("-c", "import resight; print(resight.__file__)", **there).stdout
    command, query = target / "bin/resight", next(crops.rglob("*.jpg"))
    python(command, "index", crops, "--gallery", "site", **there)
    python(command, "search", query, "--gallery", "site", "--html", "found.html", **there)
    assert query.name in (tmp_path / "found.html").read_text(encoding="utf-8")


def test_demo_learns_and_writes_its_pages(tmp_path):
    done = resight.demo(tmp_path, people=90, epochs=4)
    assert done.trained.mAP > done.untrained.mAP + 0.2
    report = done.report.read_text(encoding="utf-8")
    assert f"{100 * done.trained.mAP:.1f}" in report
    assert report.count('class="query"') == 10
    assert "Grad-CAM" in report
    assert done.matches.read_text(encoding="utf-8").count('class="query"') == 6
