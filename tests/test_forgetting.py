"""Exactly what was asked for goes, leaves no trace, and does not come back."""

import io
import os
import shutil
import sqlite3
import sys
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from scenes import Walk, film, track_file

from resight import Filter, Gallery, ResightError, VideoSettings
from resight.cli.main import main
from resight.data.samples import digest
from resight.gallery import packs, store

WALKS = [Walk(0, 0.1, 99, 10, 10), Walk(2, 0.1, 5, 200, 10), Walk(5, 7, 9, 320, 10)]


@pytest.fixture
def site(tmp_path):
    return Gallery(tmp_path / "site")


@pytest.fixture(autouse=True)
def _sqlite_as_its_makers_build_it(monkeypatch):
    """Debian's overwrites what is deleted without being asked."""
    connect = sqlite3.connect

    def leaving_traces(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA secure_delete = OFF")
        return connection

    monkeypatch.setattr(sqlite3, "connect", leaving_traces)


def on_disk(gallery):
    return b"".join(
        path.read_bytes() for path in (gallery.folder / "store").rglob("*") if path.is_file()
    )


def lanes(site):
    """Where each track starts, in hundreds of pixels."""
    return sorted(
        round(t.boxes[0, 0] / 100) for t in site.trails([e.id for e in site.entries()]).values()
    )


def traces(site, entries):
    ids = [entry.id for entry in entries]
    crops = [crop[700:760] for own in site.crops(ids).values() for crop in own]
    return [*crops, *(vector.tobytes()[:64] for vector in site.vectors(ids))]


def test_repeated_options_all_count(site, crops, cli):
    site.add(crops, folders="person")
    common = "forget", "--gallery", site.folder
    assert cli(*common, "--person", "0013", "--person=0014", "--dry-run")["would_forget"] == 8
    assert (
        cli(*common, "--source", crops / "0013", "--source", crops / "0015", "--dry-run")[
            "would_forget"
        ]
        == 8
    )
    with pytest.raises(SystemExit, match="Nobody has the name or id 'typo'"):
        cli(*common, "--person", "0013", "--person", "typo")
    with pytest.raises(SystemExit, match="--before takes one value"):
        cli(*common, "--before", "2020-01-01", "--before=2030-01-01")
    assert len(site) == 16
    assert cli(*common, "--person", "0013", "--person", "0014") == {"forgotten": 8}


@pytest.mark.parametrize(("answer", "left"), [("y\n", 12), ("\n", 16)])
def test_it_asks_first_at_a_terminal(site, crops, monkeypatch, capsys, answer, left):
    site.add(crops, folders="person")
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True, raising=False)
    try:
        main(["forget", "--gallery", str(site.folder), "--person", "0013"])
    except SystemExit as stopped:
        assert "Nothing was forgotten" in str(stopped)
    assert "Forget 4 entries of 1 people (0013)?" in capsys.readouterr().err
    assert len(site) == left


def test_a_name_takes_the_whole_person_and_leaves_no_trace(site, tmp_path, crops):
    for name, start in (("a", 0), ("b", 1)):
        path = film(tmp_path / f"{name}.mp4", WALKS[:2], 2, since=start)
        site.add(
            path, video=VideoSettings(tracks=track_file(tmp_path / f"{name}.txt", WALKS[:2], 2))
        )
    photograph = crops / "0013"
    site.add(photograph.rename(tmp_path / "Zenobia"), person="Zenobia")
    site.add(crops)
    site.link()
    track, picture = site.entries()[0], site.entries()[-1]
    site.name([track.id], "Zenobya")
    site.name([track.id], "Zenobia")
    site.judge(track.id, picture.id, True)
    going = site.would_forget("Zenobia")
    assert len(going) == 2 + 4 + 1
    marks = [*traces(site, going), b"Zenobia", b"Zenobya"]
    assert all(mark in on_disk(site) for mark in marks)
    assert (site.forget("Zenobia"), lanes(site), len(site)) == (7, [2, 2], 13)
    assert not any(mark in on_disk(site) for mark in (*marks, digest(["Zenobia"]).encode()))
    with pytest.raises(ResightError, match="nothing to undo"):
        site.undo()


@pytest.mark.parametrize("way", ["detector", "tracks"])
@pytest.mark.parametrize(
    "then", ["moved", "pruned", "grown", "coded anew", "tracked anew", "half indexed"]
)
def test_only_the_forgotten_persons_boxes_stay_out(site, tmp_path, detector, way, then):
    whole = film(tmp_path / "whole.ts", WALKS, 10, g=10).read_bytes()
    path, ways = (
        tmp_path / "in/v.ts",
        {"detector": detector, "tracks": track_file(tmp_path / "t.txt", WALKS, 10)},
    )
    path.parent.mkdir()
    (tmp_path / "in/other.txt").touch()
    path.write_bytes(whole[: len(whole) * 6 // 10 // 188 * 188] if then == "grown" else whole)
    site.add(path, video=VideoSettings(**{way: ways[way]}))
    site.forget(ids=[max(site.entries(), key=lambda entry: entry.end - entry.start).id])
    if then in ("moved", "pruned"):
        path.unlink()
        assert then == "moved" or site.prune() == 2
        path = path.with_name("w.ts")
    elif then == "half indexed":
        with site.store.writing() as db:
            db.run("UPDATE sources SET finished = 0, settled = 4")
    elif then == "tracked anew":
        way = "tracks" if way == "detector" else "detector"
    path.write_bytes(
        film(tmp_path / "x.ts", WALKS, 11, crf=30).read_bytes() if then == "coded anew" else whole
    )
    site.add(tmp_path / "in", video=VideoSettings(**{way: ways[way]}))
    assert lanes(site) == [2, 3]


def test_in_a_copy_the_same_boxes_go_and_not_the_same_number(site, tmp_path):
    path = film(tmp_path / "v.mp4", WALKS, 3)
    for name, ids in (("v", [1, 2]), ("copy", [2, 1])):
        tracks = track_file(tmp_path / f"{name}.txt", WALKS[:2], 3, ids=ids)
        site.add(
            path if name == "v" else shutil.copy(path, tmp_path / "copy.mp4"),
            video=VideoSettings(tracks=tracks),
        )
    (first,) = [entry for entry in site.entries(Filter(source=path)) if entry.track == 1]
    assert (site.forget(ids=[first.id]), lanes(site)) == (2, [2, 2])


def test_someone_close_beside_the_forgotten_is_no_casualty(site, tmp_path):
    walks = [Walk(0, 0, 3, 100, 10), Walk(2, 0, 3, 115, 10), Walk(5, 0, 3, 10, 80)]
    path = film(tmp_path / "v.mp4", walks, 3)
    site.add(path, video=VideoSettings(tracks=track_file(tmp_path / "t.txt", walks, 3)))
    site.forget(ids=[entry.id for entry in site.entries() if entry.track == 1])
    track_file(tmp_path / "t.txt", walks, 3, ids=[4, 5, 6])
    site.add(path)
    assert {entry.track: len(site.trails([entry.id])[entry.id]) for entry in site.entries()} == {
        5: 30,
        6: 30,
    }


def test_an_unnamed_source_leaves_no_trace_of_its_paths(site, crops):
    site.add(crops)
    marks = [path.name.encode() for path in (crops / "0014").iterdir()]
    assert all(mark in on_disk(site) for mark in marks)
    site.forget(source=crops / "0014")
    assert not any(mark in on_disk(site) for mark in marks)


def test_a_source_through_a_symbolic_link(site, crops, tmp_path):
    site.add(crops)
    (tmp_path / "folder").symlink_to(crops / "0013")
    (tmp_path / "file.jpg").symlink_to(next(crops.glob("0014/*")))
    assert (site.forget(source=tmp_path / "folder"), site.forget(source=tmp_path / "file.jpg")) == (
        4,
        1,
    )


def test_a_forgotten_video_that_grows_gives_only_what_is_new(site, tmp_path, detector):
    whole, path = film(tmp_path / "whole.ts", WALKS, 10, g=10).read_bytes(), tmp_path / "v.ts"
    path.write_bytes(whole[: len(whole) * 6 // 10 // 188 * 188])
    settings = VideoSettings(detector=detector)
    site.add(path, video=settings)
    assert (site.forget(source=path), site.add(path, video=settings).forgotten) == (2, 1)
    path.write_bytes(whole)
    site.add(path, video=settings)
    assert lanes(site) == [3]


def test_before_a_time(site, tmp_path, cli, capsys):
    for name, start in (("a", "2027-01-30T09:00Z"), ("b", "2027-01-30T23:59:54Z"), ("c", None)):
        path = film(tmp_path / f"in/{name}.mp4", WALKS, 10, crf=ord(name) - 75)
        site.add(path, video=VideoSettings(start, track_file(tmp_path / "t.txt", WALKS, 10)))
    assert site.forget(before="2027-01-31T00:00Z") == 3 + 1
    assert "3 track(s) have no known time" in capsys.readouterr().err
    track_file(tmp_path / "t.txt", WALKS, 10, ids=[7, 8, 9])
    assert (site.add(tmp_path / "in").forgotten, lanes(site)) == (1, [0, 0, 2, 3, 3])


def test_the_oldest_day_goes_without_a_copy_of_the_others(tmp_path, people, embedder, monkeypatch):
    monkeypatch.setattr(packs, "PACK_BYTES", 10_000)
    site, folder = (
        Gallery(tmp_path / "site", embedder),
        shutil.copytree(people / "bounding_box_train", tmp_path / "in"),
    )
    for number, path in enumerate(sorted(folder.iterdir())):
        os.utime(path, (0, 86_400 * (1000 + number // 6)))
    site.add(folder)

    def stamps():
        return {
            p.name: (p.stat().st_ino, p.stat().st_mtime_ns)
            for p in site.folder.glob("store/*/*.pack")
        }

    before, marks = stamps(), traces(site, site.entries()[:6])
    assert site.forget(before=datetime.fromtimestamp(86_400 * 1001, UTC)) == 6
    assert len(before.items() - stamps().items()) <= 2 < len(before) / 5
    assert not any(mark in on_disk(site) for mark in marks)


def test_every_writer_applies_the_retention_period(site, crops, tmp_path, cli, monkeypatch):
    old, named, recent = (sorted(crops.glob(f"{name}/*")) for name in ("0013", "0014", "0015"))
    for days, paths in ((40, old), (40, named), (20, recent)):
        for path in paths:
            os.utime(path, (0, time.time() - days * 86_400))
    site.add(old[:2] + recent)
    site.add(named, person="Ada")
    assert (
        cli("forget", "--gallery", site.folder, "--keep", "30d", "--dry-run")["would_forget"] == 2
    )
    assert cli("forget", "--gallery", site.folder, "--keep", "30d") == {"forgotten": 2}
    start = datetime.now(UTC) - timedelta(days=31)
    assert site.add(film(tmp_path / "v.mp4", WALKS, 1), video=VideoSettings(start)).expired == 1
    assert (site.add(old).expired, len(site), site.info()["retention_days"]) == (4, 8, 30)
    marks, now = traces(site, site.entries(Filter(source=crops / "0015"))), time.time()
    monkeypatch.setattr(time, "time", lambda: now + 11 * 86_400)
    Gallery(site.folder).name_person("Ada", "Ada L")
    assert [entry.person for entry in site.entries()] == ["Ada L"] * 4
    assert not any(mark in on_disk(site) for mark in marks)


def test_what_a_killed_writer_left_is_erased_too(site, crops, monkeypatch):
    site.add([crops / "0013", crops / "0015"], person="Ada")
    site.forget(source=crops / "0015")  # which frees rows for the next addition
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(store.Session, "keep_search_fast", lambda _: 1 / 0)
        site.add([crops / "0014", crops / "0016"], person="Ada")
    paths = [*crops.glob("0014/*"), *crops.glob("0016/*")]
    marks = [*traces(site, site.entries()), *(path.read_bytes()[700:760] for path in paths)]
    marks += [vector.tobytes()[:64] for vector in site.embedder.embed(paths)]
    assert all(mark in on_disk(site) for mark in marks)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(packs, "wipe_crops", lambda _: 1 / 0)
        site.forget("Ada")
    with pytest.raises(ResightError, match="Nobody has the name"):
        site.forget("Ada")
    assert not any(mark in on_disk(site) for mark in (*marks, b"Ada"))


def test_a_folder_that_a_file_has_left_does_not_take_it_along(site, crops, tmp_path):
    inbox = (crops / "0013").rename(tmp_path / "inbox")
    site.add(inbox)
    site.add(inbox.rename(tmp_path / "archive"))
    site.add((crops / "0014").rename(inbox))
    assert (site.forget(source=inbox), len(site)) == (4, 4)


def test_a_source_that_was_indexed_through_a_link(site, crops, tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/disk").symlink_to(crops / "0013")
    (tmp_path / "link.jpg").symlink_to(target := next(crops.glob("0014/*")))
    site.add([tmp_path / "root", tmp_path / "link.jpg"])
    assert (site.forget(source=tmp_path / "root"), site.forget(source=target)) == (4, 1)


def test_strangers_in_other_footage_at_the_same_path_are_not_erased(site, tmp_path):
    path = film(tmp_path / "v.mp4", WALKS, 3)
    site.add(
        path, video=VideoSettings("2020-01-01T09:00", track_file(tmp_path / "t.txt", WALKS, 3))
    )
    site.forget(ids=[site.entries()[0].id])
    film(path, [replace(walk, person=walk.person + 7) for walk in WALKS], 3)
    site.add(path)
    assert (lanes(site), {entry.time for entry in site.entries()}) == ([0, 2], {None})


@pytest.mark.parametrize("lengths", [(6, 10), (10, 6)])
def test_a_longer_or_shorter_copy_brings_nobody_back(site, tmp_path, lengths):
    whole = film(tmp_path / "whole.ts", WALKS, 10, g=10).read_bytes()
    for name, length in zip("ab", lengths):
        (tmp_path / f"{name}.ts").write_bytes(whole[: len(whole) * length // 10 // 188 * 188])
        track_file(tmp_path / f"{name}.txt", WALKS[:2], length)
        site.add(tmp_path / f"{name}.ts")
        if name == "a":
            site.forget(ids=[entry.id for entry in site.entries() if entry.track == 1])
    assert lanes(site) == [2, 2]


def test_a_folders_name_does_not_pass_to_a_bystander(site, tmp_path):
    path = film(tmp_path / "in/ada/v.mp4", WALKS, 3)
    track_file(path.with_suffix(".txt"), WALKS, 3)
    site.add(tmp_path / "in", folders="person")
    site.split([site.entries()[1].id])
    assert site.forget("ada") == 1
    site.add(tmp_path / "in", folders="person")
    assert [entry.person for entry in site.entries()] == [None]


def test_retention_is_not_set_off_by_a_slip(site, crops):
    for path in crops.glob("0013/*"):
        os.utime(path, (0, 0))
    site.add(crops / "0013", person="Ada")
    for period in ("6M", "6m", "0d", "soon"):
        with pytest.raises(ResightError, match="not a length of time"):
            site.retain(period)
    site.retain("30 days")
    site.name_person("Ada", None)
    site.undo()
    assert len(site.person("Ada").entries) == 4
