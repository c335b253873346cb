"""Files change, and what the user knows of them stays."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scenes import Walk, abreast, film, track_file

import resight
from resight import Filter, Gallery, VideoSettings
from resight.gallery import pictures
from resight.gallery.run import Run

WALKS = [Walk(0, 0.1, 3, 10, 20), Walk(2, 0.1, 99, 150, 20), Walk(5, 7, 9, 20, 20)]


@pytest.fixture
def site(tmp_path):
    return Gallery(tmp_path / "site")


def named(site, path, **settings):
    """Indexes the first six seconds, and says something of both people."""
    site.add(path, camera="door", video=VideoSettings("2027-01-31T09:00Z", **settings))
    ada, ben = sorted(site.entries(), key=lambda entry: entry.end)
    site.link()
    site.name([ada.id], "Ada")
    site.judge(ada.id, ben.id, False)
    return knowledge(site)


def knowledge(site):
    first = [entry for entry in site.entries() if entry.start < 1]
    return sorted(
        (e.id, e.person, e.linked, e.camera, f"{e.time:%F %T}", site.judged(e.id)) for e in first
    )


@pytest.mark.parametrize("change", ["touch", "rename", "move", "copy", "remux"])
def test_a_video_is_known_by_its_content(site, tmp_path, detector, embedded, change):
    path = film(tmp_path / "in/a/v.mp4", WALKS, 6)
    before = named(site, path, detector=detector)
    embedded.clear()
    if change == "touch":
        os.utime(path, (1, 1))
    elif change == "rename":
        path = path.rename(path.with_name("w.mp4"))
    elif change == "move":
        path = path.parent.rename(tmp_path / "in/b") / "v.mp4"
    elif change == "copy":
        shutil.copytree(path.parent, tmp_path / "in/backup")
    else:
        path.write_bytes(path.read_bytes().replace(b"Lavf", b"Edit"))
    site.add(tmp_path / "in")
    assert not embedded or change == "remux"
    assert (site.prune(), knowledge(site), {entry.path for entry in site.entries()}) == (
        0,
        before,
        {str(path)},
    )
    if change == "copy":
        path.unlink()
        assert (site.prune(), knowledge(site)) == (0, before)
        assert {entry.path for entry in site.entries()} == {str(tmp_path / "in/backup/v.mp4")}


@pytest.mark.parametrize("way", ["detector", "tracks"])
@pytest.mark.parametrize("growth", ["appended", "appended and moved", "coded anew"])
def test_a_video_that_grows(site, tmp_path, detector, way, growth):
    whole = film(tmp_path / "whole.ts", WALKS, 10, g=10).read_bytes()
    path = tmp_path / "in/v.ts"
    film(path, WALKS, 6, crf=30)
    if growth != "coded anew":
        path.write_bytes(whole[: len(whole) * 6 // 10 // 188 * 188])
    files = {"detector": detector, "tracks": track_file(tmp_path / "t.txt", WALKS, 10)}
    before = named(site, path, **{way: files[way]})
    path.write_bytes(whole)
    if growth == "appended and moved":
        path.rename(path.with_name("w.ts"))
    added = site.add(tmp_path / "in")
    assert (knowledge(site), added.kept) == (before, [])
    assert sorted(round(entry.end) for entry in site.entries()) == [3, 9, 10]
    if growth != "coded anew":
        assert added.tracks == {"detector": 1, "tracks": 2}[way]
    assert site.add(tmp_path / "in").unchanged == 1


def test_knowledge_passes_to_the_tracks_with_the_same_boxes(site, tmp_path, detector, capsys):
    path = film(tmp_path / "v.mp4", WALKS, 6)
    before = named(site, path, tracks=track_file(tmp_path / "t.txt", WALKS, 6))
    assert site.add(path).unchanged == 1  # it remembers its file of tracks
    track_file(tmp_path / "t.txt", WALKS, 6, ids=[2, 1, 3])
    assert (site.add(path).tracks, knowledge(site)) == (2, before)
    assert [entry.track for entry in site.entries(Filter("Ada"))] == [2]
    assert (site.add(path, video=VideoSettings(detector=detector)).tracks, knowledge(site)) == (
        2,
        before,
    )
    assert site.info()["detectors"] == [str(detector)]

    halves = [replace(WALKS[0], end=1.5), Walk(0, 1.5, 3, 38, 20), WALKS[1]]
    site.add(path, video=VideoSettings(tracks=track_file(tmp_path / "t.txt", halves, 6)))
    assert [(t.track, t.guess) for t in site.person("Ada").tracks] == [(1, False), (2, False)]

    ada = {track.id for track in site.person("Ada").tracks}
    added = site.add(path, video=VideoSettings(tracks=track_file(tmp_path / "t.txt", WALKS[1:], 6)))
    assert set(added.kept) == ada == {track.id for track in site.person("Ada").tracks}
    assert "are kept as they were" in capsys.readouterr().err
    site.add(path, video=VideoSettings(tracks=track_file(tmp_path / "t.txt", WALKS, 6)))
    assert (len(site), len(site.trails([track.id for track in site.person("Ada").tracks]))) == (
        2,
        1,
    )


def test_other_footage_saved_over_a_video_inherits_no_name(site, tmp_path):
    path = film(tmp_path / "v.mp4", WALKS, 6)
    named(site, path, tracks=track_file(tmp_path / "t.txt", WALKS, 6))
    film(path, [replace(walk, person=walk.person + 7) for walk in WALKS], 6)
    assert len(site.add(path).kept) == 2
    assert [entry.person for entry in site.entries() if entry.path == str(path)] == [None, None]
    assert [entry.path for entry in site.entries(Filter("Ada"))] == [f"{path} (replaced)"]
    assert site.forget(source=path) == 4


def test_a_recorder_that_rotates_its_files(site, tmp_path, detector):
    path = film(tmp_path / "in/now.mp4", WALKS, 6)
    before = named(site, path, detector=detector)
    path.rename(tmp_path / "in/old.mp4")
    film(path, [Walk(7, 2, 4, 10, 20)], 5)
    added = site.add(tmp_path / "in")
    assert (added.embedded, added.unchanged, added.kept, knowledge(site)) == (1, 1, [], before)
    assert site.entries(Filter("Ada"))[0].path == str(tmp_path / "in/old.mp4")


def test_an_interrupted_new_tracking_leaves_the_old_tracks(site, tmp_path, detector, monkeypatch):
    path = film(tmp_path / "v.mp4", WALKS, 6)
    named(site, path, detector=detector)
    before, take = site.entries(), Run.take

    def stopped_at_the_end(self, step):
        if step.is_last:
            raise KeyboardInterrupt
        take(self, step)

    film(path, WALKS, 10, crf=30)
    monkeypatch.setattr("resight.gallery.run.COMMIT_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "take", stopped_at_the_end)
        site.add(path)
    assert site.entries() == before
    assert (site.add(path).tracks, len(site), len(site.entries(Filter("Ada")))) == (3, 3, 1)


def test_pictures_follow_their_folder(site, crops, tmp_path, embedded):
    site.add(crops)
    first = site.entries()[0]
    site.name([first.id], "Ada")
    embedded.clear()
    moved = crops.rename(tmp_path / "moved")
    a, b = sorted(moved.rglob("*.jpg"))[:2]
    a.rename(tmp_path / "spare"), b.rename(a), (tmp_path / "spare").rename(b)
    assert (site.add(moved).unchanged, site.prune(), len(site), embedded) == (16, 0, 16, [])
    assert [(entry.id, entry.path) for entry in site.entries(Filter("Ada"))] == [(first.id, str(b))]
    a.rename(tmp_path / "spare"), b.rename(a), (tmp_path / "spare").rename(b)
    assert (site.add(moved).kept, site.entries(Filter("Ada"))[0].path, embedded) == ([], str(a), [])


def test_a_copy_that_is_labelled_apart_is_its_own_entry(site, crops, tmp_path, embedded):
    picture = next(crops.rglob("*.jpg"))
    site.add(picture, camera="door")
    site.add(shutil.copy(picture, tmp_path / "copy.jpg"), camera="hall")
    assert ([entry.camera for entry in site.entries()], len(embedded)) == (["door", "hall"], 1)
    assert site.forget(source=picture) == 2


@pytest.mark.parametrize("trouble", ["missing", "empty", "unreadable"])
def test_prune_takes_only_what_is_known_to_be_gone(
    site, crops, tmp_path, cli, monkeypatch, trouble
):
    drive, home = crops / "0013", crops / "0014"
    site.add([drive, home])
    next(home.iterdir()).unlink()
    drive.rename(tmp_path / "unplugged")
    if trouble != "missing":
        drive.mkdir()
    if trouble == "unreadable":
        (drive / "other").touch()
        lstat = os.lstat

        def refusing(path, **options):
            if str(path).startswith(f"{drive}/"):
                raise PermissionError
            return lstat(path, **options)

        monkeypatch.setattr(os, "lstat", refusing)
    assert cli("index", home, "--gallery", site.folder, "--prune")["pruned"] == 1
    assert (site.prune(), len(site)) == (0, 7)


def test_prune_keeps_to_the_paths_given(site, crops):
    site.add(crops)
    shutil.rmtree(crops / "0013")
    next(crops.glob("0014/*")).unlink()
    assert (site.prune(crops / "0015"), site.prune(crops / "0014"), site.prune(crops)) == (0, 1, 4)


def test_a_corrected_name_stands(site, crops):
    site.add(crops, folders="person")
    wrong, cleared = site.entries()[:2]
    site.name([wrong.id], "Ada")
    site.name([cleared.id], None)
    (crops / "0013").rename(crops / "Ben")
    for _ in range(2):
        site.add(crops, folders="person")
        assert [entry.person for entry in site.entries()[:4]] == ["Ada", None, "Ben", "Ben"]


def test_a_name_given_while_indexing_runs_is_kept(site, crops, monkeypatch):
    site.add(crops)
    entry, work = site.entries()[0], pictures._work
    os.utime(entry.path, (1, 1))
    monkeypatch.setattr(
        pictures, "_work", lambda *a: (Gallery(site.folder).name([entry.id], "Ada"), work(*a))[1]
    )
    site.add(crops, folders="person")
    assert site.entries()[0].person == "Ada"


def test_moving_to_another_model_drops_the_calibration_and_keeps_the_people(
    site, tmp_path, people, embedder
):
    path = film(tmp_path / "v.mp4", WALKS, 6)
    before = named(site, path, tracks=track_file(tmp_path / "t.txt", WALKS, 6))
    resight.calibrate(people, gallery=site, rate=0.1)
    assert site.move(embedder) == 2
    assert (site.calibration, knowledge(site), site.link().tracks) == (None, before, 2)


def test_many_small_additions_take_no_more_room_than_one(tmp_path, people, embedder):
    paths = sorted(people.glob("bounding_box_train/*"))
    Gallery(tmp_path / "once", embedder).add(paths)
    for path in paths:
        Gallery(tmp_path / "often", embedder).add(path)
    once, often = (resight.info(tmp_path / name) for name in ("once", "often"))
    assert once["entries"] == often["entries"] == 72
    assert often["bytes"] - once["bytes"] < 50_000


def test_info_says_what_a_gallery_holds(site, tmp_path, crops, capsys):
    from resight.cli.main import main

    path = film(tmp_path / "v.mp4", abreast([0, 2]), 2)
    named(site, path, tracks=track_file(tmp_path / "t.txt", abreast([0, 2]), 2))
    site.add(crops, camera="desk")
    found = resight.info(site.folder)
    assert (found["pictures"], found["tracks"], found["people"], found["named_people"]) == (
        16,
        2,
        2,
        1,
    )
    assert (found["cameras"], found["sources"]) == (
        {"desk": 16, "door": 2},
        {str(crops): 16, str(path): 1},
    )
    assert found["videos"][0]["tracks"] == str(tmp_path / "t.txt")
    main(["info", str(site.folder)])
    assert "desk (16), door (2)" in capsys.readouterr().out


def test_odd_files_in_a_folder_stop_nothing(site, crops):
    picture = Image.open(next(crops.rglob("*.jpg")))
    picture.save(crops / "new.avif", quality=95)
    (crops / "dangling.jpg").symlink_to("nowhere")
    (crops / "loop").symlink_to("loop")
    (crops / "raw.cr2").touch()
    picture.save(os.fsdecode(os.fsencode(crops) + b"/caf\xe9.png"))
    added = site.add(crops)
    assert (added.embedded, len(added.skipped), added.passed_over) == (
        17,
        2,
        {".cr2": 1, "no suffix": 1},
    )


@pytest.mark.parametrize(
    ("name", "kind", "scale"),
    [
        ("a.png", "u2", 4),
        ("a.png", "u2", 16),
        ("a.png", "u2", 257),
        ("a.tif", "i4", 1),
        ("a.tif", "i4", 257),
        ("a.tif", "f4", 1 / 255),
        ("a.tif", "f4", 1),
    ],
)
def test_deep_pictures_are_like_their_8_bit_twins(tmp_path, name, kind, scale):
    grey = np.arange(20, 220).reshape(20, 10)
    Image.fromarray((grey * scale).astype(kind)).save(tmp_path / name)
    found = np.asarray(resight.data.pictures.open_picture(tmp_path / name))
    assert np.abs(found[:, :, 0] - grey).max() <= 1


def test_the_pieces_of_a_track_stay_one_person(site, tmp_path):
    path = film(tmp_path / "v.mp4", WALKS[:1], 3)
    site.add(path, video=VideoSettings(tracks=track_file(tmp_path / "t.txt", WALKS[:1], 3)))
    (before,) = resight.link(site)
    track_file(tmp_path / "t.txt", [replace(WALKS[0], end=1.5), Walk(0, 1.5, 3, 38, 20)], 3)
    site.add(path)
    assert [(person.id, len(person.tracks)) for person in site.people()] == [(before.id, 2)]


def test_pruning_an_emptied_folder_and_a_mount_point_with_a_placeholder(site, crops, cli):
    site.add([crops / "0013", crops / "0014"])
    for path in (*crops.glob("0013/*"), *crops.glob("0014/*")):
        path.unlink()
    (crops / "0014/.keep").touch()
    with site.store.writing() as db:
        db.run("UPDATE files SET device = 'another' WHERE root LIKE '%0014'")
    assert (
        cli("index", crops / "0013", crops / "0014", "--gallery", site.folder, "--prune")["pruned"]
        == 4
    )
    assert site.prune() == 0


def test_a_copy_from_before_a_video_grew_does_not_cut_it_back(site, tmp_path):
    whole = film(tmp_path / "whole.ts", WALKS, 10, g=10).read_bytes()
    path, copy = tmp_path / "v.ts", tmp_path / "copy.ts"
    for each in (path, copy):
        each.write_bytes(whole[: len(whole) * 6 // 10 // 188 * 188])
    site.add(path, video=VideoSettings(tracks=track_file(tmp_path / "t.txt", WALKS, 10)))
    path.write_bytes(whole)
    site.add(path)
    track_file(tmp_path / "t.txt", WALKS, 10, ids=[7, 8, 9])
    site.add(copy)
    assert sorted(round(entry.end) for entry in site.entries()) == [3, 9, 10]
