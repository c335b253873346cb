"""The package as a whole: its commands, its layers and its docs."""

import ast
import re
import shlex
from pathlib import Path

import pytest

import resight
from resight.cli.main import COMMANDS, main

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
    "reports",
    "workflows",
    "web",
    "cli",
]


def test_imports_point_one_way():
    for level, layer in enumerate(LAYERS):
        for path in (ROOT / "src/resight" / layer).glob("*.py"):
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


def test_the_docs_use_only_options_that_exist(capsys):
    text = "\n".join(
        p.read_text(encoding="utf-8") for p in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    )
    used = [
        shlex.split(line, comments=True)
        for line in re.findall(r"^resight (.*)", text.replace("\\\n", ""), re.M)
    ]
    assert {words[0] for words in used} == set(COMMANDS) - {"demo"}
    for command, *rest in used:
        with pytest.raises(SystemExit):
            main([command, *(["quick"] if command == "train" else []), "--help"])
        offered = set(re.findall(r"--[\w.-]+", capsys.readouterr().out))
        assert {word for word in rest if word.startswith("--")} <= offered, command


def test_demo_learns_and_writes_its_pages(tmp_path):
    done = resight.demo(tmp_path, people=90, epochs=4)
    assert done.trained.mAP > done.untrained.mAP + 0.2
    report = done.report.read_text(encoding="utf-8")
    assert f"{100 * done.trained.mAP:.1f}" in report
    assert report.count('class="query"') == 10
    assert "Grad-CAM" in report
    assert done.matches.read_text(encoding="utf-8").count('class="query"') == 6
