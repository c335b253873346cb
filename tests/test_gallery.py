import os
import shutil
from datetime import UTC, datetime

import numpy as np
import pytest

import resight
from resight import Filter, Gallery, ResightError
from resight.gallery import pictures, vectors
from resight.gallery.store import NewEntry, Session
from resight.metrics.neighbours import unit


@pytest.fixture
def site(tmp_path, crops, embedder):
    gallery = Gallery(tmp_path / "site", embedder)
    assert gallery.add(crops, folders="person").embedded == 16
    return gallery


def on_disk(gallery):
    return b"".join(path.read_bytes() for path in gallery.store.folder.rglob("*") if path.is_file())


def test_only_new_and_changed_files_are_embedded(site, crops, people, monkeypatch):
    first, second, third = sorted(crops.rglob("*.jpg"))[:3]
    extra, replacement = sorted(people.glob("query/*"))[:2]
    shutil.copy(extra, crops)
    os.utime(first, (1, 1))
    monkeypatch.chdir(crops)
    added = site.add(".")
    assert (added.embedded, added.unchanged, len(site)) == (1, 16, 17)
    shutil.copy(replacement, second)
    third.unlink()
    assert (site.add(crops, folders="person").embedded, len(site)) == (1, 17)
    best = site.search(replacement)[0]
    assert (best.path, best.person, best.verdict) == (str(second), second.parent.name, None)
    assert best.score == pytest.approx(1, abs=1e-5)
    assert (site.prune(), len(site)) == (1, 16)


def test_judgements_last_as_long_as_what_was_judged(site, crops, people):
    a, b = site.entries()[:2]
    site.judge(a.id, b.id, True)
    os.utime(a.path, (1, 1))
    site.add(crops)
    assert site.judged(b.id) == {a.id: True}
    shutil.copy(next(people.glob("query/*")), a.path)
    assert site.add(crops).kept == [a.id]
    stranger = site.search(a.path)[0]
    assert (stranger.path, stranger.person, site.judged(stranger.id)) == (a.path, None, {})
    assert site.entries(Filter(ids=[a.id]))[0].path == f"{a.path} (replaced)"
    assert site.judged(b.id) == {a.id: True}


def test_repeated_options_add_up(site, cli):
    a, b = site.entries()[:2]
    assert cli("forget", "--id", a.id, "--gallery", site.store.folder, "--id", b.id) == {
        "forgotten": 2
    }


def test_gallery_keeps_its_own_model(site, crops, cli, tmp_path):
    query = next(crops.rglob("*.jpg"))
    (result,) = cli("search", query, "--gallery", site.store.folder, "--top", 3)
    assert [result["query"], result["matches"][0]["path"]] == [str(query)] * 2
    assert len(result["matches"]) == 3
    with pytest.raises(ResightError, match=r"another model.*--move"):
        Gallery(site.store.folder, resight.load())
    Gallery(tmp_path / "built-in").add(query)
    exact = Gallery(tmp_path / "built-in", resight.load(precision="float32"))
    assert exact.search(query)[0].score > 0.99


@pytest.mark.parametrize("name", ["O'Brien", "x' OR '1'='1", "back\\", 'a"b%_', "访客"])
def test_names_stay_text_in_filters(site, crops, name):
    query = next(crops.rglob("*.jpg"))
    site.add(query, person=name, camera=name)
    for where in (Filter(person=name), Filter(cameras=[name])):
        assert [match.person for match in site.search(query, where=where)] == [name]
    assert (site.forget(name), len(site)) == (1, 15)


def test_filters(site, crops, people):
    query = next(people.glob("query/*"))
    old = shutil.copy(query, crops / "0013_more.jpg")
    os.utime(old, (0, datetime(2020, 1, 1, 12, tzinfo=UTC).timestamp()))
    site.add(old)

    def count(**conditions):
        return len(site.search(query, 50, where=Filter(**conditions)))

    assert count(cameras=["cam2"]) == 8
    assert count(source=crops / "0013") == 4
    assert count(until="2020-01-01T13:01+01:00") == 1
    assert count(until="2020-01-01T12:59+01:00") == 0
    assert count(since="2020-01-02") == 16


def test_search_forms(site, crops, cli, tmp_path):
    queries = sorted(crops.glob("0013/*"))[:2]
    site.add(queries[0], person="=<script>")
    options = "--together", "--csv", tmp_path / "m.csv", "--html", tmp_path / "m.html"
    (result,) = cli("search", *queries, "--gallery", site.store.folder, *options)
    pooled = site.embedder.embed(queries).mean(axis=0)
    best = result["matches"][0]
    expected = site.embedder.embed(best["path"])[0] @ pooled / np.linalg.norm(pooled)
    assert best["score"] == pytest.approx(expected, abs=1e-5)
    assert ",'=<script>," in (tmp_path / "m.csv").read_text()
    page = (tmp_path / "m.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page


def test_forget_leaves_no_trace_and_lasts(site, crops, tmp_path):
    path = sorted(crops.glob("0014/*"))[0]
    shutil.copy(path, tmp_path / "copy.jpg")
    site.add(tmp_path / "copy.jpg")
    entry = site.entries(Filter(source=path))[0]
    traces = path.read_bytes()[700:760], site.vectors([entry.id]).tobytes()[:64]
    assert all(trace in on_disk(site) for trace in traces)
    assert (site.forget("0014"), len(site)) == (4, 12)
    assert not any(trace in on_disk(site) for trace in (*traces, path.name.encode()))
    added = site.add([crops, tmp_path / "copy.jpg"], folders="person")
    assert (added.embedded, added.forgotten, len(site)) == (0, 5, 12)
    assert site.forget(source=path) == 0
    for selection in ({}, {"person": "0014"}, {"source": ""}, {"ids": []}):
        with pytest.raises(ResightError):
            site.forget(**selection)
    assert (site.forget(source=crops), len(site), site.search(path)) == (12, 0, [])


def test_interrupted_indexing_completes(tmp_path, crops, embedder, monkeypatch):
    (crops / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    put, calls = Session.add_entries, []

    def failing(self, rows):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return put(self, rows)

    monkeypatch.setattr(pictures, "CHUNK", 5)
    monkeypatch.setattr(Session, "add_entries", failing)
    with pytest.raises(KeyboardInterrupt):
        Gallery(tmp_path / "site", embedder).add(crops)
    added = Gallery(tmp_path / "site").add(crops)
    assert (added.unchanged, added.embedded, list(added.skipped)) == (
        10,
        6,
        [str(crops / "cut.jpg")],
    )


def test_moving_to_another_model_needs_no_files_and_survives_interruption(site, crops, monkeypatch):
    query = sorted(crops.rglob("*.jpg"))[0].read_bytes()
    before, reader = site.search(query), Gallery(site.store.folder)
    assert reader.search(query) == before
    shutil.rmtree(crops)
    with monkeypatch.context() as patch:
        patch.setattr(Session, "keep_search_fast", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            site.move(resight.load())
    assert Gallery(site.store.folder).search(query) == before
    assert site.move(resight.load()) == 16
    best = reader.search(query)[0]
    assert (best.id, best.person, reader.embedder.dimensions) == (
        before[0].id,
        before[0].person,
        512,
    )
    assert best.score == pytest.approx(1, abs=1e-5)
    assert len([*site.folder.glob("model-*"), *site.folder.glob("store/vectors-*")]) == 2


def test_large_gallery_builds_an_index_and_still_finds_new_entries(
    site, crops, people, monkeypatch
):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 1000)
    monkeypatch.setattr(vectors, "BLOCK", 1024)
    monkeypatch.setattr(vectors, "RESCORED", 100)
    made = unit(np.random.default_rng(0).normal(size=(3000, site.embedder.dimensions)))
    with site.store.writing() as db:
        source = db.insert("sources", is_video=False, path="made")
        cells = [{"id": str(n), "source": source, "camera": str(n % 2)} for n in range(3000)]
        db.add_entries(list(map(NewEntry, cells, made)))
    assert site.store.setting("coded")
    for n in range(0, 3000, 151):
        assert site.search_vector(made[n])[0].id == str(n)
        found = site.search_vector(made[n], where=Filter(cameras=["0"]))
        assert (found[0].id == str(n), len(found), found.searched) == (n % 2 == 0, 10, 1500)
    codes = next(site.folder.glob("store/*.codes"))
    before = np.count_nonzero(np.fromfile(codes, "u8"))
    site.forget(ids=["7"])
    assert np.count_nonzero(np.fromfile(codes, "u8")) == before - 8
    assert site.search_vector(made[7])[0].id != "7"
    new = next(people.glob("query/*"))
    site.add(new)
    assert site.search(new)[0].path == str(new)


def test_a_large_gallery_of_any_dimensions_takes_entries(
    tmp_path, people, crops, tiny, monkeypatch
):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 10)
    model = resight.train(tiny("bcdnet", **{"model.parts.dimensions": 9}), people, tmp_path / "run")
    gallery, query = Gallery(tmp_path / "site", model), next(crops.rglob("*.jpg"))
    assert gallery.add(crops).embedded == 16
    assert gallery.search(query)[0].path == str(query)


def test_mistaken_folders_are_left_alone(tmp_path, crops, site, embedder):
    with pytest.raises(ResightError, match="holds other files"):
        Gallery(crops, embedder).add(crops)
    with pytest.raises(ResightError, match="no gallery"):
        Gallery(tmp_path / "typo").search(next(crops.rglob("*.jpg")))
    assert not (tmp_path / "typo").exists()
    (site.store.folder / "gallery.json").unlink()
    with pytest.raises(ResightError, match=r"no gallery\.json"):
        Gallery(site.store.folder, embedder).add(crops)
