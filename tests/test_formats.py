"""What a release stored must open, whole, in every later one. Never rewrite these fixtures."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import resight
from resight.gallery import migration

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES / "gallery", tmp_path / "gallery")


@pytest.mark.parametrize("options", [{}, {"precision": "float32"}, {"runtime": "torch"}])
def test_model(options):
    (path,) = FIXTURES.glob("gallery/model-*.safetensors")
    embedder = resight.load(path, **options)
    assert path.stem == f"model-{embedder.model.fingerprint}"
    assert embedder.model.terms == ("For tests.",)
    for camera, expected in json.loads((FIXTURES / "embeddings.json").read_text()).items():
        found = embedder.embed(FIXTURES / "query.jpg", camera)[0]
        assert found @ expected > (0.99 if embedder.precision == "int8" else 0.9999)


def test_a_model_of_format_2():
    """A packed transformer joined to an ONNX and an OpenVINO graph, under a correction."""
    fixtures = FIXTURES.with_name("model-2")
    expected = json.loads((fixtures / "embeddings.json").read_text())
    embedder = resight.load(fixtures / "model.safetensors", precision="float32")
    assert embedder.model.fingerprint == expected.pop("fingerprint")
    assert embedder.model.terms == ("For tests.",)
    for camera, vector in expected.items():
        assert embedder.embed(FIXTURES / "query.jpg", camera)[0] @ vector > 0.9999


def test_a_gallery_of_format_1(folder):
    gallery = resight.Gallery(folder)
    best = gallery.search(FIXTURES / "query.jpg", camera="1")[0]
    assert (best.person, best.camera, best.verdict, len(gallery)) == ("Ada", "1", "same", 5)
    assert gallery.crops([best.id])[best.id] == [(FIXTURES / "query.jpg").read_bytes()]
    assert len(gallery.timeline(best.id)) == 2
    tracks = [entry for entry in gallery.entries() if entry.track]
    assert sorted((t.track, t.linked, t.time.year) for t in tracks) == [
        (1, "person-2", 2027),
        (2, "person-1", 2027),
    ]
    np.testing.assert_allclose(
        np.linalg.norm(gallery.vectors([t.id for t in tracks]), axis=1), 1, atol=1e-5
    )
    assert gallery.add(FIXTURES / "forgotten.jpg").forgotten == 1
    assert gallery.person("person-2").tracks == [track for track in tracks if track.track == 1]
    assert gallery.judged("128099251c120b7c") == {"5bd58e4477b7913d": True}
    old = json.loads((FIXTURES / "gallery/gallery.json").read_text())
    assert gallery.calibration.threshold == old["calibration"]["threshold"]
    assert [len(trail) for trail in gallery.trails([t.id for t in tracks]).values()] == [3, 3]
    assert not list(folder.glob("*.lance"))
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"30ca69014353ccf2" not in stored  # the digest of a request to forget a name
    assert sorted(person.id for person in resight.link(gallery)) == ["person-1", "person-2"]


def test_an_interrupted_migration_leaves_format_1(folder, monkeypatch):
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(migration, "write_manifest", lambda _: 1 / 0)
        resight.Gallery(folder)
    assert all(path.read_bytes() == content for path, content in before.items())
    assert len(resight.Gallery(folder)) == 5


@pytest.mark.parametrize("format", [1, 2])
def test_a_gallery_on_a_read_only_disk_is_searched(tmp_path, format, monkeypatch):
    folder = shutil.copytree(FIXTURES.with_name(f"format-{format}") / "gallery", tmp_path / "g")
    before, access = sorted(folder.rglob("*")), os.access
    monkeypatch.setattr(
        os,
        "access",
        lambda path, mode: folder not in (path, *Path(path).parents) and access(path, mode),
    )
    gallery = resight.Gallery(folder)
    assert gallery.search(FIXTURES / "query.jpg", camera="1")[0].person == "Ada"
    with pytest.raises(resight.ResightError, match="read-only"):
        gallery.forget("Ada")
    assert sorted(folder.rglob("*")) == before


def test_a_gallery_of_format_2(tmp_path):
    fixtures = FIXTURES.with_name("format-2")
    gallery = resight.Gallery(shutil.copytree(fixtures / "gallery", tmp_path / "gallery"))
    best = gallery.search(FIXTURES / "query.jpg", camera="1")[0]
    assert (best.person, best.camera, best.verdict) == ("Ada", "1", "same")
    assert gallery.crops([best.id])[best.id] == [(FIXTURES / "query.jpg").read_bytes()]
    expected = json.loads((fixtures / "people.json").read_text())
    found = [
        [p.id, p.name, [[e.id, e.track, e.guess] for e in p.entries]] for p in gallery.people()
    ]
    assert found == expected["people"]
    assert gallery.person(expected["merged"]).name == "Ben"
    assert gallery.add(FIXTURES / "forgotten.jpg").forgotten == 1
    # The clip is known by its content, and one of its three tracks was forgotten.
    (tmp_path / "t.txt").write_text((fixtures / "clip.txt").read_text() + "\n")
    added = gallery.add(
        fixtures / "clip.mp4", video=resight.VideoSettings(tracks=tmp_path / "t.txt")
    )
    assert (added.embedded, added.tracks, len(gallery)) == (1, 0, expected["entries"])
    assert gallery.undo() == "merge"
    assert gallery.person(expected["merged"]).name is None


def test_a_newer_format_is_refused(folder):
    manifest = folder / "gallery.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(resight.ResightError, match="upgrade resight"):
        resight.Gallery(folder)
