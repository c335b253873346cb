"""Linking, and what the user says of who is who."""

from contextlib import suppress
from itertools import combinations

import numpy as np
import pytest
from scenes import Walk, clip, draw, film, track_file

import resight
from resight import Filter, Gallery, ResightError, VideoSettings
from resight.gallery import linking
from resight.metrics import close_pairs as pairs_module
from resight.metrics.neighbours import unit
from resight.video.decode import Video
from resight.video.mot import read_mot


@pytest.fixture
def site(tmp_path):
    return Gallery(tmp_path / "site")


@pytest.fixture
def add(site, tmp_path):
    """Indexes a clip of people side by side, and returns their entries' ids."""

    def run(name, people, start=None):
        path = tmp_path / f"{name}.mp4"
        site.add(
            path,
            camera=name,
            video=VideoSettings(start, clip(path, people, crf=18 + len(site) / 4)),
        )
        return [e.id for e in sorted(site.entries(Filter(source=path)), key=lambda e: e.track)]

    return run


def groups(site):
    return sorted(sorted(entry.id for entry in person.entries) for person in site.people())


def id_of(site, entry):
    return site.timeline(entry)[0].linked


def test_two_clips_link_into_four_people(tmp_path, cli, site, add):
    add("one", [0, 1, 2])
    add("two", [0, 2, 5], "2027-01-31T12:00Z")
    outputs = "--csv", tmp_path / "t.csv", "--mot", tmp_path, "--annotate", tmp_path
    people = cli("link", "--gallery", site.folder, *outputs)
    found = [sorted((t["source"][-7:-4], t["track"]) for t in p["tracks"]) for p in people]
    assert sorted(found) == [
        [("one", 1), ("two", 1)],
        [("one", 2)],
        [("one", 3), ("two", 2)],
        [("two", 3)],
    ]
    assert "2027-01-31T12:00:00.100000+00:00" in (tmp_path / "t.csv").read_text()
    one, two = (set(read_mot(tmp_path / f"{n}.linked.txt", (320, 160)).ids) for n in ("one", "two"))
    assert len(one & two) == 2
    with Video(str(tmp_path / "two.linked.mp4")) as video:
        assert [frame.seconds for frame in video] == pytest.approx(np.arange(12) / 10)
    assert len(resight.link(site, threshold=-1)) == 3  # those seen together stay apart
    assert {person.label for person in resight.link(site)} == {p["person"] for p in people}


def test_people_who_never_meet_are_linked_with_caution(tmp_path, site, capsys):
    walks = [
        Walk(person, 3 * n, 3 * n + 2, 20 + 90 * n, 30) for n, person in enumerate([0, 2, 0, 5])
    ]
    site.add(
        film(tmp_path / "v.mp4", walks, 12),
        video=VideoSettings(tracks=track_file(tmp_path / "t", walks, 12)),
    )
    assert [[t.track for t in person.tracks] for person in resight.link(site)] == [[1, 3], [2], [4]]
    assert "The threshold is 0.9" in (said := capsys.readouterr().err) and "own crops" in said


def test_tracks_seen_together_set_thresholds(site, add, capsys):
    add("a", range(8), "2027-01-31T12:00")
    add("b", range(11, 3, -1), "2027-01-31T12:00")
    joined = [sorted(t.track for t in p.tracks) for p in resight.link(site) if len(p.tracks) > 1]
    assert joined.count([5, 8]) == joined.count([6, 7]) == 2
    assert len(joined) <= 5  # 56 known pairs can vouch for about one error in these 60 others
    assert "56 pairs of tracks in view together" in capsys.readouterr().err
    assert len(resight.link(site, exclusive=True)) == 16
    fitted = resight.calibrate(gallery=site, rate=0.1)
    assert (fitted.false_match.pairs, fitted.false_non_match) == (56, None)
    assert site.calibration == fitted


def test_an_id_means_one_person_for_good(site, add):
    ada, ben = add("z", [0, 2])
    site.link()
    noted = id_of(site, ben)
    _, later_ben, _ = add("a", [5, 2, 0])
    site.link()
    site.link(again=True)
    assert {entry.id for entry in site.would_forget(noted)} == {ben, later_ben}
    assert (site.forget(noted), site.forget(noted)) == (2, 0)
    add("b", [7, 8, 9])
    assert noted not in {person.id for person in resight.link(site)}
    with pytest.raises(ResightError, match="no longer in the gallery"):
        site.person(noted)
    assert len(site.timeline(ada)) == 2


def test_name_merge_split_and_undo(site, add, cli):
    (a, x), (b,), (c,) = add("a", [0, 5]), add("b", [0]), add("c", [2])
    site.link()
    start, first, second = groups(site), id_of(site, a), id_of(site, c)

    def people(*words):
        return cli("people", *words, "--gallery", site.folder)

    (ada,) = people("name", first, "Ada", "Lovelace")
    assert (ada["id"], ada["name"], [e["guess"] for e in ada["entries"]]) == (
        first,
        "Ada Lovelace",
        [False] * 2,
    )
    assert {"id", "path", "track", "camera", "time"} <= ada["entries"][0].keys()
    (merged,) = people("merge", second, "Ada Lovelace")
    assert (merged["id"], len(merged["entries"]), site.person(second).id) == (first, 3, first)
    (other,) = people("split", a)
    assert (other["name"], [e["id"] for e in other["entries"]]) == (None, [a])
    assert other["id"] not in (first, second)
    site.link(threshold=-1)
    assert id_of(site, a) != id_of(site, b) == first
    site.link()
    assert [people("undo")["undone"] for _ in range(2)] == ["split", "merge"]
    site.link(again=True)
    assert (groups(site), id_of(site, a), id_of(site, c)) == (start, first, second)
    people("undo")
    site.link()
    assert [person["name"] for person in people()] == [None] * 3
    with pytest.raises(SystemExit, match="nothing to undo"):
        people("undo")
    with pytest.raises(SystemExit, match="were in view together"):
        people("merge", first, id_of(site, x))
    with pytest.raises(ResightError, match="were in view together"):
        site.judge(a, x, True)


def test_taking_a_name_away_keeps_the_person(site, crops):
    site.add(crops, folders="person")
    before = groups(site)
    assert site.name_person("0013", None).name is None
    assert groups(site) == before


def test_someone_enrolled_from_photographs_is_found_on_later_days(site, add, tmp_path):
    earlier, _ = add("z", [2, 5], "2027-01-20T09:00")
    site.link()
    for n in range(3):
        walk = Walk(2, 0, 9, 10, 10)
        draw([walk], n / 3, (100, 160)).crop(walk.box(n / 3)).save(tmp_path / f"ada{n}.png")
    site.add(sorted(tmp_path.glob("ada*")), person="Ada")
    (stranger, monday), (tuesday, same_stranger) = (
        add("a", [0, 2], "2027-02-01T09:00"),
        add("b", [2, 0], "2027-02-02T10:00"),
    )
    site.link()
    assert {(t.id, t.person, t.guess) for t in site.person("Ada").tracks} == {
        (entry, "Ada", True) for entry in (earlier, monday, tuesday)
    }
    assert id_of(site, stranger) != id_of(site, same_stranger)  # a day and an hour apart
    site.link(within="2d")
    assert id_of(site, stranger) == id_of(site, same_stranger)
    site.judge(monday, site.person("Ada").entries[0].id, False)
    assert len({id_of(site, monday), site.person("Ada").id}) == 2


def test_no_chain_of_links_keeps_a_stranger_for_longer_than_within(site, add):
    tracks = [add(f"c{hour}", [0], f"2027-01-31T{hour}:00")[0] for hour in (10, 13, 16)]
    site.link(within="4h")
    assert len({id_of(site, track) for track in tracks}) == 2
    site.link(within="7h")
    assert len({id_of(site, track) for track in tracks}) == 1


@pytest.mark.parametrize("said", ["named", "rejected"])
@pytest.mark.parametrize("chain", ["linked", "confirmed"])
def test_no_chain_joins_two_whom_the_user_told_apart(site, add, said, chain):
    (a,), (b,), (c,) = (add(name, [0], f"2027-01-31T1{n}:00") for n, name in enumerate("abc"))
    if chain == "linked":
        site.link()
    else:
        site.judge(a, b, True)
        site.judge(b, c, True)
    assert len(site.timeline(a)) == 3
    if said == "named":
        site.name([a], "Ada")
        site.name([c], "Ben")
    else:
        site.judge(a, c, False)
    site.link(threshold=-1)
    assert c not in {entry.id for entry in site.timeline(a)}
    site.forget(id_of(site, a))
    assert c in {entry.id for entry in site.entries()}


def test_withdrawing_a_judgement_restores_what_was(site, add):
    (a,), (b,), (c,) = (
        add("a", [0], "2027-01-31T09:00"),
        add("b", [0], "2027-01-31T10:00"),
        add("c", [2]),
    )
    site.link()
    before = [id_of(site, entry) for entry in (a, b, c)]
    for pair, same in (((a, b), False), ((a, c), True)):
        site.judge(*pair, same)
        assert (id_of(site, pair[0]) == id_of(site, pair[1])) == same
        site.judge(*pair, None)
        assert [id_of(site, entry) for entry in (a, b, c)] == before


def test_names_and_ids_never_collide(site, add, crops):
    a, b = add("a", [0, 2])
    site.name([a], "person-1")
    site.name([b], "p3-" + resight.gallery.identity.person_id(3)[3:])
    add("b", [5, 7])
    people = resight.link(site)
    assert len({p.id for p in people} | {p.name for p in people if p.name}) == 6
    for refused in (
        lambda: site.name([a], people[2].id),
        lambda: site.add(crops, person=people[2].id),
    ):
        with pytest.raises(ResightError, match="is a person's id"):
            refused()
    assert [entry.id for entry in site.would_forget("person-1")] == [a]


def test_a_new_day_is_linked_without_redoing_the_others(site, add, monkeypatch):
    for day in (1, 5, 9):
        add(f"d{day}", [0, 2], f"2027-01-0{day}T09:00")
    site.link()
    add("new", [2, 0], "2027-01-09T11:00")
    sizes, pairs = [], linking.close_pairs
    monkeypatch.setattr(
        linking,
        "close_pairs",
        lambda q, v, *rest: (sizes.append((len(q), len(v))), pairs(q, v, *rest))[1],
    )
    done = site.link()
    assert (done.tracks, done.people, sizes) == (2, 6, [(2, 4)])
    assert (site.link().tracks, len(sizes)) == (0, 1)


def test_a_person_outlasts_any_of_their_files(site, add, tmp_path):
    entries = [add(name, [0], f"2027-01-31T1{n}:00")[0] for n, name in enumerate("abcd")]
    site.link()
    site.name(entries[:1], "Ada")
    person = site.person("Ada").id
    for name in "ab":
        (tmp_path / f"{name}.mp4").unlink()
    assert site.prune() == 2
    assert [(e.id, e.person, e.guess) for e in site.person(person).entries] == [
        (e, "Ada", True) for e in entries[2:]
    ]


def test_close_pairs_among_many_are_those_that_comparing_all_finds(monkeypatch):
    rng = np.random.default_rng(0)
    vectors = unit(
        rng.normal(size=(1000, 192)).repeat(3, axis=0) + 0.5 * rng.normal(size=(3000, 192))
    )
    expected = {pair for n in range(0, 3000, 3) for pair in combinations(range(n, n + 3), 2)}
    for compared in (3000, 768):
        monkeypatch.setattr(pairs_module, "COMPARED", compared)
        monkeypatch.setattr(pairs_module, "CELL", 64)
        pairs, scores = pairs_module.close_pairs(vectors, vectors, 0.6, 5)
        found = {tuple(sorted(pair)) for pair in pairs.tolist() if pair[0] != pair[1]}
        assert found <= expected and len(found) >= 0.99 * len(expected)
        assert (np.diff(scores) <= 0).all()
    assert len(pairs_module.close_pairs(vectors, vectors, -1, 5)[0]) == 15_000


def test_splitting_what_was_merged_gives_each_their_own_id_back(site, add):
    (a,), (b,) = add("a", [0]), add("b", [2])
    site.link()
    before = id_of(site, a), id_of(site, b)
    site.merge(*before)
    site.split([a])
    assert (id_of(site, a), id_of(site, b)) == before


def test_undoing_never_gives_a_forgotten_id_to_someone_else(site, add):
    (a,), _ = add("a", [0], "2027-01-31T09:00"), add("b", [0], "2027-01-31T10:00")
    (person,) = resight.link(site)
    site.split([a])
    site.forget(person.id)
    with suppress(ResightError):
        site.undo()
    assert (site.forget(person.id), len(site)) == (0, 1)


def test_a_name_outlasts_the_entry_that_it_was_given_to(site, add):
    a, b, c = (add(name, [0], f"2027-01-31T1{n}:00")[0] for n, name in enumerate("abc"))
    site.link()
    site.name([a], "Ada")
    assert site.forget("Ada", before="2027-01-31T10:30") == 1
    site.split([c])  # which had inherited the name
    assert [(entry.id, entry.guess) for entry in site.person("Ada").entries] == [(b, True)]


def test_an_id_can_stand_for_a_name(site, crops):
    site.add(crops / "0013", person="Ada")
    site.add(crops / "0014", person=site.person("Ada").id)
    site.add(crops / "0015")
    assert len(site.person("Ada").entries) == 8
    lone = site.entries()[-1].id
    for refused in (
        lambda: site.name_person(lone, None),
        lambda: site.merge(lone, lone),
        lambda: site.name([lone], "\udce9"),
    ):
        with pytest.raises(ResightError):
            refused()
