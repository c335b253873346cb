"""Lasting ids for another tracker's boxes."""

import runpy
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from scenes import Walk, draw, film

import resight
from resight import Gallery, Identifier, ResightError
from resight.base.files import sole_writer
from resight.live import roster, view

NOON, SIZE = datetime(2027, 1, 1, 12, tzinfo=UTC).timestamp(), (640, 160)


@pytest.fixture(scope="module")
def model():
    return resight.load()


@pytest.fixture
def identifier(tmp_path, model):
    with Identifier(tmp_path / "site", model) as identifier:
        yield identifier


def play(identifier, tracks, since, until, camera="door", rate=5):
    """`tracks` pairs a tracker's id with a walk. Returns each walk's answers."""
    answers = {walk: [] for _, walk in tracks}
    for seconds in np.arange(since, until, 1 / rate).round(3):
        here = [(id, walk) for id, walk in tracks if walk.start <= seconds < walk.end]
        frame = np.asarray(draw([walk for _, walk in here], seconds, SIZE))
        boxes, ids = [walk.box(seconds) for _, walk in here], [id for id, _ in here]
        found = identifier.update(frame, boxes, ids, camera=camera, time=NOON + seconds)
        given = list(filter(None, found))
        assert len(given) == len(set(given))
        for (_, walk), id in zip(here, found):
            answers[walk].append(id)
    return list(answers.values())


def row(people, start, end, first_id=1):
    return [
        (first_id + slot, Walk(person, start, end, 20 + 150 * slot, 10))
        for slot, person in enumerate(people)
    ]


def last(answers):
    return [own[-1] for own in answers]


def test_people_keep_their_ids_across_gaps_cameras_and_restarts(tmp_path, model, embedded):
    with Identifier(tmp_path / "site", model) as identifier:
        answers = play(identifier, row([0, 1, 2], 0, 6), 0, 6)
        assert [own[0] for own in answers] == [None] * 3
        a, b, c = last(answers)
        assert len({a, b, c} - {None}) == 3
        assert all(own[12:] == own[-1:] * 18 for own in answers)
        assert len(embedded) < 30  # of 90 boxes
        assert last(play(identifier, row([2, 0, 3], 30, 34, 7), 30, 34))[:2] == [c, a]
        assert last(play(identifier, row([1], 40, 43), 40, 43, "hall")) == [b]
    with Identifier(tmp_path / "site") as identifier:
        assert last(play(identifier, row([1, 2], 90, 93), 90, 93)) == [b, c]
    people = Gallery(tmp_path / "site").people()
    assert [(p.id, len(p.visits)) for p in people[:3]] == [(a, 2), (b, 3), (c, 3)]
    assert len(people) == 4
    first = people[0].entries[0]
    assert (first.path, first.camera, first.time.timestamp()) == ("live:door", "door", NOON)
    assert first.end == pytest.approx(5.8)
    assert [p.id for p in resight.link(Gallery(tmp_path / "site"))] == [p.id for p in people]


def test_twins_are_told_apart_by_their_walks(identifier):
    before = [(1, Walk(5, 0, 4, 20, 20)), (2, Walk(5, 0, 4, 500, -20))]
    after = [(3, Walk(5, 5, 7, 120, 20)), (4, Walk(5, 5, 7, 400, -20))]
    a, b, a_again, b_again = play(identifier, before + after, 0, 7)
    assert a[-1] != b[-1]
    assert (set(a_again), set(b_again)) == ({a[-1]}, {b[-1]})


@pytest.mark.parametrize("place", [60, 400])
def test_a_reused_id_poisons_nobody(identifier, place):
    first, second = play(
        identifier, [(1, Walk(0, 0, 4, 20, 10)), (1, Walk(1, 4, 8, place, 10))], 0, 8
    )
    assert first[-1] and second[-1] and first[-1] not in second
    assert last(play(identifier, row([1, 0], 20, 23), 20, 23)) == [second[-1], first[-1]]


def test_swapped_ids_poison_nobody(identifier):
    """The two pass each other at 4 s, and the tracker carries on with the wrong one."""
    before = [(1, Walk(0, 0, 4, 100, 50)), (2, Walk(1, 0, 4, 500, -50))]
    after = [(2, Walk(0, 4, 9, 300, 50)), (1, Walk(1, 4, 9, 300, -50))]
    a, b, a_later, b_later = play(identifier, before + after, 0, 9)
    assert (a_later[12:], b_later[12:]) == (a[-1:] * 13, b[-1:] * 13)
    assert last(play(identifier, row([1, 0], 20, 23), 20, 23)) == [b[-1], a[-1]]
    assert len(identifier.gallery.people()) == 2


def test_someone_who_stands_behind_a_sign_keeps_their_id(identifier):
    sign = draw([Walk(5, 0, 1, 0, 0, 0)], 0, (64, 128))  # a poster of someone else
    walks = [Walk(0, 0, 4, 20, 70), Walk(0, 4, 8, 300), Walk(0, 8, 11, 300, 70)]
    ids = []
    for seconds in np.arange(0, 11, 0.2).round(1):
        frame = draw(walks, seconds, SIZE)
        frame.paste(sign, (300, 16))
        boxes = [walk.box(seconds) for walk in walks if walk.start <= seconds < walk.end]
        ids += identifier.update(np.asarray(frame), boxes, [1], time=NOON + seconds)
    assert ids[-1] and set(ids[10:]) == {ids[-1]}


def test_what_is_said_elsewhere_shows_up(identifier, tmp_path):
    other, tracks = Gallery(tmp_path / "site"), row([0, 1], 0, 30)
    a, b = last(play(identifier, tracks, 0, 3))
    other.name_person(a, "Ada")
    assert (identifier.name(a), identifier.name(b)) == ("Ada", None)
    draw([Walk(4, 0, 1, 0, 0, 0)], 0, (64, 128)).save(tmp_path / "ben.png")
    other.add(tmp_path / "ben.png", person="Ben")
    other.forget(b)
    tracks += [(9, Walk(4, 3, 30, 400, 10))]
    assert last(play(identifier, tracks, 3, 8)) == [a, None, other.person("Ben").id]
    identifier.close()
    assert sorted(p.name for p in other.people()) == ["Ada", "Ben"]
    with other.store.reading() as db:
        assert not db.value("SELECT count(*) FROM erasures")
    assert other.forget(source="live:door") == 2


def test_no_crop_of_a_forgotten_person_stays(identifier, tmp_path):
    (person,) = last(play(identifier, row([0], 0, 12), 0, 12))
    identifier.close()
    identifier.gallery.forget(person)
    assert not any(path.read_bytes().strip(b"\0") for path in tmp_path.rglob("*.pack"))


def test_someone_without_a_name_is_known_only_for_a_while(identifier):
    a, b = last(play(identifier, row([0, 1], 0, 3), 0, 3))
    identifier.gallery.name_person(a, "Ada")
    ada, other = last(play(identifier, row([0, 1], 2e5, 2e5 + 3), 2e5, 2e5 + 3))
    assert ada == a and other not in (a, b, None)


def test_memory_stays_level_for_days(tmp_path, model, monkeypatch):
    monkeypatch.setattr(view, "LONGEST_STAY", 4)
    with Identifier(tmp_path / "site", model, within="1h") as identifier:
        (answers,) = play(identifier, row([0], 0, 13), 0, 13)
        assert len(set(answers[8:])) == 1
        assert (len(identifier.gallery), len(identifier.gallery.people())) == (4, 1)
        for hour in range(1, 12):
            play(
                identifier,
                row([hour], 3000 * hour, 3000 * hour + 2.4),
                3000 * hour,
                3000 * hour + 2.4,
            )
        assert len(identifier._roster._memory.known) <= 6
        assert len(identifier._roster.view("door").stays) == 1


def test_cameras_on_threads_share_one(identifier):
    unlike = [1, 2, 4, 5, 6, 9]

    def camera(number):
        return last(
            play(identifier, row(unlike[2 * number : 2 * number + 2], 0, 5), 0, 5, f"cam{number}")
        )

    with ThreadPoolExecutor(3) as pool:
        ids = [id for own in pool.map(camera, range(3)) for id in own]
    assert len(set(ids) - {None}) == 6
    assert last(play(identifier, row([unlike[5], unlike[0]], 20, 23), 20, 23, "cam1")) == [
        ids[5],
        ids[0],
    ]


def test_exclusive_cameras_never_show_one_person_at_once(tmp_path, model):
    with Identifier(tmp_path / "site", model, exclusive=True) as identifier:
        for seconds in np.arange(0, 4, 0.2):
            here = last(play(identifier, row([0], 0, 9), seconds, seconds + 0.1))
            there = last(play(identifier, row([0], 0, 9), seconds, seconds + 0.1, "hall"))
    assert len({*here, *there} - {None}) == 2
    assert resight.report(tmp_path / "site").people == 2


def test_another_writer_holds_nothing_up(identifier, tmp_path, monkeypatch):
    monkeypatch.setattr(roster, "WAIT", 0)
    (known,) = last(play(identifier, row([0], 0, 3), 0, 3))
    with sole_writer(tmp_path / "site"):
        assert last(play(identifier, row([0, 1], 20, 30), 20, 24)) == [known, None]
    assert None not in last(play(identifier, row([0, 1], 20, 30), 24, 25))


def test_someone_forgotten_before_they_are_stored_stays_out(identifier, tmp_path, monkeypatch):
    monkeypatch.setattr(roster, "WAIT", 0)
    (known,) = last(play(identifier, row([0], 0, 3), 0, 9))
    with sole_writer(tmp_path / "site"):
        assert last(play(identifier, row([0], 20, 30), 20, 23)) == [known]
    Gallery(tmp_path / "site").forget(known)
    assert last(play(identifier, row([0], 20, 30), 23, 25)) == [None]
    identifier.close()
    assert len(identifier.gallery) == 0


def test_a_long_reader_and_expiring_entries_hold_nothing_up(tmp_path, model, monkeypatch):
    site = Gallery(tmp_path / "site", model)
    with Identifier(site) as identifier:
        play(identifier, row([0], 0, 3), 0, 3)
    site.retain("1000w")
    with Identifier(site) as identifier, site.store.reading() as db:
        db.value("SELECT count(*) FROM entries")
        monkeypatch.setattr(time, "time", lambda: NOON + 1000 * 7 * 86_400 + 50)
        assert None not in last(play(identifier, row([1], 100, 103), 100, 103))
        assert len(site) == 1


def test_times_ahead_of_the_clock_outlive_a_restart(tmp_path, model):
    found = []
    for start in (2e9, 2e9 + 60):
        with Identifier(tmp_path / "site", model) as identifier:
            found += last(play(identifier, row([0], start, start + 3), start, start + 3))
    assert found[0] and found[0] == found[1]


def test_boxes_that_say_nothing_and_mistakes(identifier):
    frame, box = np.asarray(draw([Walk(0, 0, 1, 20)], 0, SIZE)), (20, 16, 84, 144)
    boxes = np.array([box, box, box, (900, 0, 990, 90), (np.nan,) * 4, box])
    for _ in range(40):  # with no times, and faster than any camera
        found = identifier.update(frame, boxes, [np.int64(7), None, -1, 2, 3, 7])
    assert found[0] and found[1:] == [None] * 5
    assert (
        identifier.update(frame, [], []) == identifier.update(frame, np.empty((0, 4)), None) == []
    )
    for arguments, cause in (
        ((frame / 255, [box], [1]), "uint8"),
        ((frame, [box], [1, 2]), "1 boxes and 2 track_ids"),
        ((frame, [(200, 16, 64, 128)], [1]), "not sizes"),
        ((frame, [(0.1, 0.1, 0.2, 0.9)], [1]), "in pixels"),
        ((frame, [box], [1], "door", 1.8e12), "seconds since 1970"),
    ):
        with pytest.raises(ResightError, match=cause):
            identifier.update(*arguments)
    identifier.close()
    with pytest.raises(ResightError, match="closed"):
        identifier.update(frame, [], [])


def test_the_example_for_roboflows_trackers(tmp_path, detector, monkeypatch, capsys):
    pytest.importorskip("trackers")
    walks = [Walk(0, 0, 3, 20, 20), Walk(1, 0, 3, 250, 20), Walk(0, 7, 10, 200, 20)]
    video = film(tmp_path / "door.mp4", walks, 10)
    monkeypatch.setattr(sys, "argv", ["", str(video), str(tmp_path / "site"), str(detector)])
    runpy.run_path(Path(__file__).parents[1] / "examples/with_trackers.py", run_name="__main__")
    assert [len(p.tracks) for p in Gallery(tmp_path / "site").people()] in ([2, 1], [1, 2])
    assert capsys.readouterr().out.count(" is p") == 3


def test_two_whom_the_user_merged_do_not_share_an_id_in_one_frame(identifier, monkeypatch):
    (a,) = last(play(identifier, row([0], 0, 4), 0, 4))
    (b,) = last(play(identifier, row([1], 0, 4), 0, 4, camera="hall"))
    assert a and b and a != b
    identifier.pause("hall")
    monkeypatch.setattr(roster.Roster, "save", lambda *_, **__: None)  # so the merge comes first
    both = [(1, Walk(0, 0, 9, 20, 10)), (2, Walk(1, 5, 9, 320, 10))]
    assert last(play(identifier, both, 4, 8)) == [a, b]
    merged = Gallery(identifier.gallery.folder).merge(a, b).id
    identifier._roster._check_at = 0
    assert last(play(identifier, both, 8, 9)) == [merged, None]
