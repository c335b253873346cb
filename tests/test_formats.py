"""What a release stored must open, whole, in every later one. Never rewrite these fixtures."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import resight

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"


@pytest.fixture
def gallery(tmp_path):
    return resight.Gallery(shutil.copytree(FIXTURES / "gallery", tmp_path / "gallery"))


@pytest.mark.parametrize("options", [{}, {"precision": "float32"}, {"runtime": "torch"}])
def test_model(options):
    (path,) = FIXTURES.glob("gallery/model-*.safetensors")
    embedder = resight.load(path, **options)
    assert path.stem == f"model-{embedder.model.fingerprint}"
    assert embedder.model.terms == ("For tests.",)
    for camera, expected in json.loads((FIXTURES / "embeddings.json").read_text()).items():
        found = embedder.embed(FIXTURES / "query.jpg", camera)[0]
        assert found @ expected > (0.99 if embedder.precision == "int8" else 0.9999)


def test_gallery(gallery):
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


def test_a_newer_format_is_refused(gallery):
    manifest = gallery.store.folder / "gallery.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(resight.ResightError, match="upgrade resight"):
        len(gallery)
