"""The queue of the pairs that `link` is least sure of."""

import numpy as np
import pytest
from pages import client

from resight import Filter, Gallery
from resight.gallery.store import NewEntry
from resight.video.tracks import Trail

DAY = 86_400


def add_tracks(gallery, tracks):
    """`tracks` has each one's id, vector and start."""
    trail = Trail(np.array([1, 2]), np.array([0.0, 1.0]), np.array([[0, 0, 9, 20]] * 2))
    gallery.create()
    with gallery.store.writing() as db:
        source, new = db.insert("sources", is_video=True, path="a.mp4"), []
        for number, (id, vector, start) in enumerate(tracks):
            cells = {"id": id, "source": source, "track": number, "start": start, "end": start + 1}
            cells |= {"time": 1.8e9 + start, "until": 1.8e9 + start + 1}
            new.append(NewEntry(cells, vector / np.linalg.norm(vector), [b"crop"], trail))
        db.add_entries(new)


@pytest.fixture
def site(tmp_path, embedder):
    """Pairs with known scores, linked at 0.8."""
    pairs = {
        "sure": (0.999, 10),
        "weak": (0.81, 10),
        "near": (0.795, 10),
        "farther": (0.6, 10),
        "unlike": (0.2, 10),
        "together": (0.79, 0),
        "days apart": (0.79, 3 * DAY),
    }
    axes, tracks = np.eye(embedder.dimensions), []
    for n, (name, (score, later)) in enumerate(pairs.items()):
        other = score * axes[2 * n] + np.sqrt(1 - score**2) * axes[2 * n + 1]
        tracks += [(f"{name} a", axes[2 * n], 100 * n), (f"{name} b", other, 100 * n + later)]
    add_tracks(gallery := Gallery(tmp_path / "site", embedder), tracks)
    gallery.link(threshold=0.8)
    return gallery


def asked(gallery, doubts=None):
    return [(question.a.id[:-2], question.joined) for question in gallery.review(20, doubts)]


def test_the_pairs_nearest_the_threshold_come_first_and_none_that_a_rule_settles(site):
    assert asked(site) == [("near", False), ("weak", True), ("sure", True), ("farther", False)]
    assert site.review(1)[0].score == pytest.approx(0.795, abs=1e-3)
    assert asked(site, site.doubts(Filter(ids=["weak a", "weak b"]))) == [("weak", True)]


@pytest.mark.parametrize("same", [True, False])
def test_what_is_settled_leaves_a_queue_that_was_made_before(site, same):
    doubts = site.doubts()
    site.judge("near a", "near b", same)
    site.judge("weak a", "weak b", same)
    site.forget(ids=["sure a"])
    assert asked(site, doubts) == asked(site) == [("farther", False)]
    site.name(["farther a"], "Ada")
    site.name(["farther b"], "Ada" if same else "Ben")
    assert asked(site, doubts) == asked(site) == []
    site.undo()
    assert asked(site, doubts) == [("farther", False)]


def test_the_api_serves_the_queue(site):
    http = client(site)
    queue = http.get("/api/review?count=2&skip=1").json()
    assert [each["a"]["id"] for each in queue["questions"]] == ["weak a", "sure a"]
    assert queue["crops"]["weak b"] == 1
    http.post("/api/judgements", json={"a": "near a", "b": "near b", "same": True})
    assert http.get("/api/review").json()["questions"][0]["a"]["id"] == "weak a"
    assert http.get("/api/review?until=2001-01-01").json()["questions"] == []


def test_answers_from_the_queue_mend_more_than_answers_on_random_pairs(tmp_path, embedder):
    rng, tracks = np.random.default_rng(0), []
    for person, centre in enumerate(rng.standard_normal((40, embedder.dimensions))):
        for n in range(3):
            noisy = centre + 0.6 * rng.standard_normal(len(centre))
            tracks.append((f"{person} {n}", noisy, 10 * len(tracks)))
    counts = {}
    for way in ("queue", "random"):
        add_tracks(gallery := Gallery(tmp_path / way, embedder), tracks)
        before = gallery.link(threshold=0.78).people
        for _ in range(20):
            a, b = rng.choice([id for id, *_ in tracks], 2, replace=False)
            if way == "queue":
                (question,) = gallery.review(1)
                a, b = question.a.id, question.b.id
            gallery.judge(a, b, a.split()[0] == b.split()[0])
        counts[way] = before - len(gallery.people())
    assert counts["queue"] >= 10 > 2 >= counts["random"]
