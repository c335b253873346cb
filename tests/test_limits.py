"""Input past a stated limit gets one message, in little memory."""

import json
import sys

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA and /proc")

CAPPED = """
import contextlib, io, json, re, resource, sys, torch
import resight.workflows.train, resight.workflows.embed
from resight.cli.main import main

torch.set_num_threads(1)
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + 10**9, used + 10**9))
for command in json.loads(sys.argv[1]):
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            main(command)
        except SystemExit as stopped:
            print(repr(f"{stopped.code} {said.getvalue()}"))
"""


def test_refusals_under_a_memory_cap(tmp_path, people, small_model, python):
    (tmp_path / "large.png").write_bytes(b"P5 12000 12000 255 ")
    (tmp_path / "huge.png").write_bytes(b"P5 30000 30000 255 ")
    with safe_open(small_model / "model.safetensors", "numpy") as file:
        header = json.loads(file.metadata()["resight"])
    for name, change in (
        ("giant", {"backbone": "convnext_xxlarge", "last_stride": 2}),
        ("tall", {"input": {"height": 10**6}}),
    ):
        settings = {"resight": json.dumps(header | {"spec": header["spec"] | change})}
        save_file({"network/head.neck.weight": np.ones(8, "f")}, tmp_path / name, settings)
    picture = str(next(people.glob("query/*")))
    train = ["train", "resnet50", "--data", str(people), "--out", "run", "--weights", "random"]
    cases = {
        "the limit is 120,000,000": ["compare", "large.png", picture],
        "limit": ["compare", "huge.png", picture],
        "lacks the tensor": ["compare", picture, picture, "--model", "giant"],
        "from 16 to 1024": ["compare", picture, picture, "--model", "tall"],
        "from 2 to 32": [*train, "--model.parts.count", "1000"],
        "holds up to 16384": [*train, "--people", "4096", "--pictures", "1024"],
        "does not fit in the memory": [*train, "--pictures", "32"],
    }
    said = python("-c", CAPPED, json.dumps([*cases.values()]), cwd=tmp_path).stdout.splitlines()
    assert len(said) == len(cases)
    for cause, message in zip(cases, said):
        assert cause in message
