"""Adapting to a site, and verdicts there."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import resight
from resight import Gallery, ResightError


@pytest.fixture(scope="module")
def start(tmp_path_factory, tiny):
    """A model that has seen only other cameras."""
    folder = tmp_path_factory.mktemp("start")
    home = resight.generate(folder / "home", 120, cameras=1, shots=8, seed=1)
    resight.train(tiny(epochs=10, people=8, pictures=4), home, folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = resight.generate(
        tmp_path_factory.mktemp("site") / "set", 60, cameras=2, shots=8, seed=5
    )
    for number, path in enumerate(sorted(folder.glob("bounding_box_train/*"))):
        camera = folder.parent / "pool" / f"cam{path.name[6]}"
        camera.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, camera / f"{number}.jpg")
    return folder


@pytest.fixture(scope="module")
def quick(site, start):
    out = site.parent / "quick.safetensors"
    return out, resight.adapt(site.parent / "pool", out, start, quick=True, data=site)


def test_adaptation_raises_the_score(quick, site, start, tmp_path, cli):
    _, done = quick
    assert done.model.cameras == ["1", "2"]
    assert done.after.mAP > done.before.mAP + 0.03
    full = cli(
        "adapt", site.parent / "pool", "--out", tmp_path / "m", "--model", start, "--data", site
    )
    assert full["after"]["mAP"] > done.after.mAP


def test_cameras_reach_every_interface(quick, site, tmp_path, cli, capsys):
    model, done = quick
    query = sorted(site.glob("query/*_c1_*"))
    embedder = resight.load(model)
    own = embedder.embed(query[:3], camera="c1")
    np.testing.assert_allclose(
        embedder.embed(query[:3], camera=["cam1", "2", 1])[::2], own[::2], atol=1e-6
    )
    assert "site-wide" not in capsys.readouterr().err
    assert not np.allclose(embedder.embed(query[:3], camera="9"), own, atol=1e-3)
    assert "Camera 9 is unknown: using site-wide statistics" in capsys.readouterr().err
    assert resight.export(model, tmp_path / "m.onnx", camera="cam2").least_cosine > 0.9999

    folder = tmp_path / "gallery"
    cli(
        "index",
        *site.glob("bounding_box_test/*_c2_*"),
        "--gallery",
        folder,
        "--model",
        model,
        "--camera",
        2,
    )
    results = cli("search", *query, "--gallery", folder, "--camera", 1)
    hits = [
        r["matches"][0]["path"].rsplit("/")[-1][:4] == q.name[:4] for r, q in zip(results, query)
    ]
    dataset = resight.read_dataset(site)
    sides = {"query": "1", "gallery": "2"}
    across = replace(
        dataset, **{s: [x for x in getattr(dataset, s) if x.camera == c] for s, c in sides.items()}
    )
    assert np.mean(hits) == resight.evaluate(done.model, across).rank1


def test_adapting_from_a_gallery_or_a_flat_folder(site, start, tmp_path, cli):
    cli(
        "index",
        site.parent / "pool",
        "--gallery",
        tmp_path / "g",
        "--model",
        start,
        "--folders",
        "camera",
    )
    assert cli("adapt", tmp_path / "g", "--out", tmp_path / "m", "--quick")["cameras"] == ["1", "2"]
    assert (
        cli("index", "--gallery", tmp_path / "g", "--model", tmp_path / "m", "--move")["moved"]
        == 640
    )
    flat = resight.adapt(site.parent / "pool/cam1", tmp_path / "flat", start, rounds=1).model
    assert not flat.cameras
    assert flat.fingerprint != resight.read_model(start).fingerprint


def test_too_little_data_is_refused(crops, tmp_path):
    with pytest.raises(ResightError, match=r"16 readable pictures.*needs 200, or 64"):
        resight.adapt(crops, tmp_path / "m")


def test_verdicts_come_only_after_calibration(site, tmp_path, cli):
    a, a_again, b, c = (
        site / f"bounding_box_train/000{n}.jpg" for n in ("1_c1_0", "1_c1_1", "2_c1_0", "3_c1_0")
    )
    gallery = Gallery(tmp_path / "g")
    gallery.add([a, b])
    assert cli("compare", a, a_again)["verdict"] is None
    assert cli("search", c, "--gallery", tmp_path / "g")[0]["verdict"] is None
    with pytest.raises(SystemExit, match="--out MODEL or --gallery"):
        cli("calibrate", "--data", site)
    fitted = cli("calibrate", "--data", site, "--gallery", tmp_path / "g", "--out", tmp_path / "m")
    assert fitted["false_match"]["low"] < 0.01 < fitted["false_match"]["high"]
    assert fitted["false_non_match"]["pairs"] == 20 * 8 * 8
    assert [r["verdict"] for r in cli("search", a, c, "--gallery", tmp_path / "g")] == [
        "same",
        "unknown",
    ]
    assert cli("compare", a, a, "--model", tmp_path / "m")["verdict"] == "same"
    assert cli("compare", a, a, "--gallery", tmp_path / "g")["verdict"] == "same"
    assert resight.read_model().calibration is None
    adapted = resight.adapt(
        site.parent / "pool/cam1", tmp_path / "new", tmp_path / "m", quick=True
    ).model
    assert adapted.calibration is None
    assert adapted.terms == resight.read_model().terms
    assert resight.load(adapted).precision == "int8"
