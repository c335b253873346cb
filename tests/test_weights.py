"""The BCD-Net that the repository keeps beside the package."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import resight
from resight import ResightError
from resight.data.pictures import resized
from resight.models.network import load_network
from resight.reports.attention_maps import look
from resight.spec import named
from resight.training.packing import packed

ROOT = Path(__file__).parents[1]
FILE = ROOT / "weights/bcdnet.safetensors"
FINGERPRINT = "2f9279790ec67382"


@pytest.fixture(scope="module")
def pictures(people):
    return sorted(people.glob("query/*"))[:4]


def test_bcdnet_is_the_papers_network_and_runs_in_int8(pictures):
    model = resight.read_model("bcdnet")
    assert (model.spec, model.fingerprint) == (resight.recipe("bcdnet").model, FINGERPRINT)
    assert "Research use only" in model.terms[0]
    fast, exact = resight.load(model), resight.load(model, runtime="torch")
    assert fast.precision == "int8"
    assert np.vecdot(fast.embed(pictures), exact.embed(pictures)).min() > 0.99


def test_each_of_its_six_parts_responds_in_its_own_sixth(pictures):
    seen = look(resight.read_model("bcdnet"), pictures[:2], [None] * 2)
    assert seen.cams.shape == (2, 6, 24, 8)
    assert seen.rows.reshape(6, 6, 4).sum(axis=2).argmax(axis=1).tolist() == list(range(6))


def test_an_installed_resight_finds_it_or_says_where_it_is(tmp_path, monkeypatch):
    def at_hand():
        return next(each for each in resight.named_models() if each["name"] == "bcdnet")["at_hand"]

    monkeypatch.setattr(named, "SOURCE_TOP", tmp_path)
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(ROOT / "docs")
    assert at_hand() and resight.read_model("bcdnet").origin == str(FILE)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "weights").mkdir()
    shutil.copy(named.NAMED["compact"].file, "weights/bcdnet.safetensors")
    assert not at_hand() and resight.info("bcdnet")["settings"]["epochs"] == 70
    with pytest.raises(ResightError, match=r"weights/bcdnet.safetensors in resight's repo.*cache"):
        resight.read_model("bcdnet")

    monkeypatch.setenv("RESIGHT_MIRROR", str(FILE.parent))
    assert at_hand() and resight.read_model("bcdnet").fingerprint == FINGERPRINT


def test_packed_convolutions_beat_rounding_to_the_nearest(small_model, people):
    model = resight.read_model(small_model)
    paths = sorted(people.glob("*train/*"))
    pixels = torch.tensor(np.stack([resized(path, model.spec.input.size) for path in paths]))
    fitted = packed(load_network(model), [pixels])
    names = [name for name, value in fitted.items() if value.dtype == np.int8]
    assert names == [name for name, value in model.weights.items() if value.ndim == 4]
    assert max(np.abs(fitted[name]).max() for name in names) == 64
    nearest = fitted | {n: np.rint(model.weights[n] / fitted[f"{n}:scale"]) for n in names}

    def embed(weights):
        own = type(model)(model.spec, weights)
        return resight.load(own, runtime="torch").embed(people.glob("query/*"))

    ours, plain = (np.linalg.norm(embed(each) - embed(model.weights)) for each in (fitted, nearest))
    assert ours < plain
