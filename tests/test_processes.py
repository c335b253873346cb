"""Two processes under torchrun give one process's results."""

import json
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch

import resight
from resight.training.supervised import fitted_batch

TORCHRUN = "-m", "torch.distributed.run"
TWO = *TORCHRUN, "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2

WORK = """
import sys, torch, resight
from resight.base import processes
from resight.cli.main import main
from resight.models.network import Network
from resight.training import presets, step as stepping
from resight.training.augment import DRAWS
from resight.training.objective import Supervised

out, data, model = sys.argv[1:]
stepping.training_dtype = lambda device: torch.float32
recipe = presets.resized_recipe(presets.BCDNET, "tiny").changed({"model.attention.block": "sr", "model.attention.stages": (2,)})
torch.manual_seed(0)
objective = Supervised(Network(recipe.model), recipe, 4).double()
for parameter in objective.parameters():
    parameter.data += 0.05 * torch.randn_like(parameter)
batch = torch.randint(255, (16, 96, 32, 3), dtype=torch.uint8), torch.arange(16) // 4, torch.rand(16, DRAWS)
stepping.Step(objective, recipe, torch.device("cpu"), 1)(*map(processes.share, batch), 0.0)
if processes.is_lead():
    gradients = {name: p.grad for name, p in objective.named_parameters()}
    torch.save(gradients | dict(objective.named_buffers()), f"{out}/step.pt")
main(["evaluate", "--data", data, "--model", model, "--json"])
main(["embed", data, "--out", f"{out}/v.npz", "--model", model])
main(["index", data, "--gallery", f"{out}/site", "--model", model])
"""


def test_gradients_scores_embeddings_and_galleries(tmp_path, people, small_model, python):
    data = tmp_path / "data"
    for folder, count in (("query", 7), ("bounding_box_test", 24)):
        (data / folder).mkdir(parents=True)
        for path in sorted((people / folder).iterdir())[:count]:
            (data / folder / f"guest-{path.name}").write_bytes(path.read_bytes())
    (data / "bounding_box_test/zed_c1_cut.jpg").touch()
    (tmp_path / "work.py").write_text(WORK)
    one, two, printed = tmp_path / "one", tmp_path / "two", []
    for out, launcher in ((one, ()), (two, TWO)):
        out.mkdir()
        text = python(*launcher, tmp_path / "work.py", out, data, small_model).stdout
        printed.append(text.replace(str(out), ""))
    assert printed[0] == printed[1]
    assert json.JSONDecoder().raw_decode(printed[0])[0]["queries"] == 7
    alone, shared = (torch.load(out / "step.pt") for out in (one, two))
    for name, value in alone.items():
        assert (shared[name] - value).abs().max() <= 1e-5 * value.abs().max() + 1e-7, name
    alone, shared = (np.load(out / "v.npz") for out in (one, two))
    assert alone["paths"].tolist() == shared["paths"].tolist()
    np.testing.assert_allclose(alone["embeddings"], shared["embeddings"], atol=1e-6)
    assert resight.Gallery(one / "site").entries() == resight.Gallery(two / "site").entries()


def test_batch_must_divide_among_processes(monkeypatch, tiny):
    monkeypatch.setenv("WORLD_SIZE", "3")
    with pytest.raises(resight.ResightError, match="8 pictures does not divide among 3"):
        fitted_batch(tiny(), 10)


RECIPE = """
import os, signal
from resight.training import presets

steps = []

def die_once(features, labels):
    steps.append(1)
    if len(steps) == 14 and os.environ["RANK"] == "1" and not os.path.exists("died"):
        open("died", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    return {}

# This backbone has parameters that the loss never reaches.
backbone = {"model.backbone": "test_convnext", "model.last_stride": 2}
recipe = presets.resized_recipe(presets.RESNET50, "tiny").changed({"people": 4, "pictures": 2, "extra_losses": die_once} | backbone)
"""


def test_two_nodes_resume_after_a_worker_is_killed(tmp_path, people):
    (tmp_path / "mine.py").write_text(RECIPE)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    job = (
        "-m",
        "resight",
        "train",
        "mine.py:recipe",
        "--data",
        people,
        "--out",
        "run",
        "--no-evaluate",
    )
    meeting = "--rdzv-backend=c10d", f"--rdzv-endpoint=127.0.0.1:{port}", "--local-addr=127.0.0.1"
    command = sys.executable, *TORCHRUN, "--nnodes=2", "--max-restarts=3", *meeting, *job
    with (tmp_path / "log").open("w") as log:
        nodes = [subprocess.Popen(command, cwd=tmp_path, stdout=log, stderr=log) for _ in range(2)]
        try:
            codes = [node.wait(150) for node in nodes]
        finally:
            for node in nodes:
                node.terminate()
    said = (tmp_path / "log").read_text()
    assert codes == [0, 0], said
    assert (tmp_path / "died").exists()
    assert "Resuming from step" in said
    assert resight.read_model(tmp_path / "run").classifier.shape[1] == 12
