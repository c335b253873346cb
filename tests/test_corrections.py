"""Adapting the vectors alone."""

import shutil

import numpy as np
import pytest
from scenes import clip

import resight
from resight import Gallery
from resight.metrics.fitting import fit_correction
from resight.metrics.neighbours import unit
from resight.spec.correction import Correction

NO_PAIRS = np.empty((0, 2), int)


def site(people, shots, look=0.0, pose=0.0, seed=0):
    """Two cameras that each add a `look` of their own, and eight directions of `pose`."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    looks, poses = world.normal(size=(2, 128)), world.normal(size=(8, 128))
    who = np.repeat(np.arange(people), 2 * shots)
    cameras = np.tile(np.repeat([0, 1], shots), people)
    vectors = rng.normal(size=(people, 128))[who] + 0.8 * rng.normal(size=(len(who), 128))
    vectors += look * looks[cameras] + pose * rng.normal(size=(len(who), 8)) @ poses
    return unit(vectors), who, np.array(["a", "b"])[cameras].tolist()


def gain(pool, **world):
    vectors, _, cameras = site(*pool, **world)
    correction, account = fit_correction(vectors, cameras, NO_PAIRS, NO_PAIRS)
    vectors, who, cameras = site(400, 1, **world, seed=9)
    corrected = correction.apply(vectors, cameras) if correction else vectors
    before, after = (
        resight.score(each[::2], each[1::2], who[::2], who[1::2]).mAP
        for each in (vectors, corrected)
    )
    return after - before, account


def test_cameras_are_evened_out_and_poses_shrunk():
    gained, account = gain((200, 3), look=1.2, pose=0.2)
    assert gained > 0.08 and "Evened out 2 camera(s). Whitened" in account


@pytest.mark.parametrize(
    ("pool", "look", "reason"),
    [
        ((300, 1), 0.8, "one picture for each camera"),
        ((6, 30), 0.8, "too few people"),
        ((200, 3), 0, "suits these cameras already"),
    ],
)
def test_weak_evidence_does_no_harm(pool, look, reason):
    gained, account = gain(pool, look=look)
    assert gained >= -0.003 and reason in account


def test_a_camera_that_sees_one_person_keeps_them():
    vectors, _, cameras = site(200, 3, look=0.8)
    desk = site(1, 100, look=0.8, seed=4)[0][:100]
    correction, _ = fit_correction(
        np.vstack([vectors, desk]), cameras + ["desk"] * 100, NO_PAIRS, NO_PAIRS
    )
    np.testing.assert_array_equal(*correction.centres_of(["desk", None]))


def test_a_correction_can_be_undone():
    vectors, _, cameras = site(200, 3, look=0.8, pose=0.3)
    correction, _ = fit_correction(vectors, cameras, NO_PAIRS, NO_PAIRS)
    cameras[:5] = None, "other", None, "b", "a"
    restored = correction.undo(correction.apply(vectors, cameras), cameras)
    np.testing.assert_allclose(restored, vectors, atol=1e-4)


def test_a_tracks_stored_vector_is_corrected_as_its_crops_are(tmp_path, embedder):
    gallery = Gallery(tmp_path / "g", embedder)
    clip(tmp_path / "v.mp4", range(4), 30)
    gallery.add(tmp_path / "v.mp4", camera="a")
    ids = [entry.id for entry in gallery.entries()]
    plain = gallery.vectors(ids)
    centres = np.stack([0.8 * plain.mean(axis=0)] * 2)
    gallery.move(embedder.model.corrected(Correction(("a",), centres)))
    fresh = gallery.embedder.embed_groups(list(map(gallery.crops(ids).get, ids)), ["a"] * 4)
    assert np.vecdot(gallery.vectors(ids), fresh).min() > 0.98 > np.vecdot(plain, fresh).max()
    gallery.move(embedder)
    assert np.vecdot(gallery.vectors(ids), plain).min() > 0.9999


def test_weaker_evidence_leaves_an_earlier_correction(tmp_path, small_model, people):
    model = resight.read_model(small_model)
    size = model.dimensions
    model = model.corrected(Correction((), np.zeros((1, size), "f4"), 2 * np.eye(size, dtype="f4")))
    file = model.save(tmp_path / "mine")
    assert resight.adapt(people, tmp_path / "m", file, quick=True).model.is_same(model)
    with pytest.raises(resight.ResightError, match="the model to start from"):
        resight.adapt(people, file, f"{file}+compact", quick=True)


def test_a_gallery_adapts_without_embedding_again(tmp_path, cli, embedded):
    for path in resight.generate(tmp_path / "set", 90, cameras=2, shots=4, seed=5).glob("*train/*"):
        (folder := tmp_path / "crops" / path.name[5:7]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    gallery = Gallery(tmp_path / "g", "compact")
    gallery.add(tmp_path / "crops", folders="camera")
    entries = gallery.entries()[::40]
    gallery.name([entries[0].id], "Ada")
    for _ in range(2):  # the second time, the first correction is taken off
        embedded.clear()
        assert cli("adapt", "--gallery", tmp_path / "g", "--quick")["cameras"] == ["1", "2"]
        assert not embedded
        fresh = gallery.embedder.embed([e.path for e in entries], [e.camera for e in entries])
        np.testing.assert_allclose(gallery.vectors([e.id for e in entries]), fresh, atol=1e-3)
    assert gallery.search(entries[0].path, camera=entries[0].camera)[0].person == "Ada"
    embedded.clear()
    gallery.move("compact")
    assert not embedded
    plain = resight.load("compact").embed([e.path for e in entries])
    np.testing.assert_allclose(gallery.vectors([e.id for e in entries]), plain, atol=1e-3)
