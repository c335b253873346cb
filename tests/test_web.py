"""The HTTP API."""

import io
import os
import shutil
import threading
import time

import numpy as np
import pytest
from pages import client, track
from scenes import abreast, draw, film

import resight
from resight import Filter, Gallery
from resight.live import board
from resight.web import held_pictures, slow_answers


@pytest.fixture
def site(tmp_path, crops, embedder):
    gallery = Gallery(tmp_path / "site", embedder)
    gallery.add(crops, folders="person")
    gallery.name([entry.id for entry in gallery.entries()], None)
    return gallery


def test_search_judge_and_forget(site, crops):
    http, picture = client(site), sorted(crops.rglob("*.jpg"))[0]
    matches = http.post("/api/search?top=3&in_camera=c1", content=picture.read_bytes()).json()[
        "matches"
    ]
    assert [(m["camera"]) for m in matches] == ["1"] * 3
    a, b, c = (match["id"] for match in matches)
    assert http.get(f"/api/entries/{a}/crop").content == picture.read_bytes()
    for other, same in ((b, True), (c, False)):
        assert (
            http.post("/api/judgements", json={"a": a, "b": other, "same": same}).status_code == 204
        )
    assert http.get(f"/api/entries/{a}/similar").json()["judged"] == {b: True, c: False}
    assert {entry["id"] for entry in http.get(f"/api/entries/{b}/timeline").json()} == {a, b}
    assert http.post("/api/forget", json={"ids": [b]}).json() == {"forgotten": 1}
    assert http.get(f"/api/entries/{b}/crop").status_code == 404
    assert site.judged(a) == {c: False}
    assert "empty or not one of" in http.post("/api/search", content=b"junk").json()["detail"]
    assert http.post("/api/search?box=1,2", content=picture.read_bytes()).status_code == 400
    assert "/api/search" in http.get("/api/openapi.json").json()["paths"]


def png(image):
    image.save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def test_people_by_day_camera_name_and_page(filmed):
    http, (ada, ben, later) = (
        client(filmed),
        (track(filmed, c, n) for c, n in (("door", 0), ("door", 2), ("later", 0))),
    )

    def found(query):
        return [card["id"] for card in http.get(f"/api/people?{query}").json()["people"]]

    everyone = found("")
    assert (everyone[0], everyone[-1], len(everyone)) == (later.linked, ben.linked, 5)
    assert [id for page in (1, 2, 3, 4) for id in found(f"size=2&page={page}")] == everyone
    assert http.get("/api/people?page=9").json()["total"] == 5
    assert found("since=2027-02-01T12:00Z") == [later.linked]
    assert len(found("until=2027-02-01T12:00Z&in_camera=c2")) == 3
    filmed.name_person(ada.linked, "Åsa 100%")
    assert found("name=åSA") == found("name=%25") == found(f"name={ada.linked}") == [ada.linked]
    (card,) = http.get("/api/people?name=Åsa").json()["people"]
    assert (card["entries"], card["cameras"]) == (2, ["2", "10"])
    assert card["first"].startswith("2027-01-31T09:00") and "T09:05:0" in card["last"]
    assert http.get("/api/people?name=Åsa&in_camera=10").json()["people"][0]["cameras"] == ["10"]
    assert http.get("/api/gallery").json()["cameras"] == ["2", "10"]


def test_name_merge_split_and_undo(filmed):
    http, ada, other = client(filmed), track(filmed, "door", 0), track(filmed, "later", 0)
    named = http.post("/api/people/name", json={"person": ada.linked, "name": "A/da"}).json()
    assert (named["id"], named["name"], named["visits"]) == (ada.linked, "A/da", 2)
    naming = http.get("/api/gallery").json()["undo"]
    merged = http.post("/api/people/merge", json={"people": ["A/da", other.linked]}).json()
    assert len(merged["entries"]) == 3
    assert (
        http.get("/api/people/A/da").json() == http.get(f"/api/people/{other.id}").json() == merged
    )
    assert http.post("/api/undo", json={"change": naming["number"]}).status_code == 409
    (alone,) = http.post("/api/people/split", json={"ids": [other.id]}).json()
    assert [entry["id"] for entry in alone["entries"]] == [other.id]
    assert [http.post("/api/undo").json()["undone"] for _ in range(3)] == ["split", "merge", "name"]
    assert (len(filmed.people()), filmed.person(ada.linked).name) == (5, None)
    together = {"people": [ada.linked, track(filmed, "door", 2).linked]}
    assert "in view together" in http.post("/api/people/merge", json=together).json()["detail"]
    assert http.get("/api/people/nobody").status_code == 404


@pytest.mark.parametrize("way", ["split", "forget"])
@pytest.mark.parametrize("clip", ["door", "hall"])
def test_a_merge_with_a_named_person_outlasts_any_one_of_their_entries(filmed, way, clip):
    leaving, later = track(filmed, clip, 0), track(filmed, "later", 0)
    filmed.name_person(leaving.linked, "Ada")
    filmed.merge("Ada", later.linked)
    filmed.split([leaving.id]) if way == "split" else filmed.forget(ids=[leaving.id])
    assert [entry.guess for entry in filmed.person("Ada").entries] == [False, False]
    assert filmed.person(later.id).name == "Ada"


def test_forgetting_takes_what_was_shown_or_nothing(filmed):
    http, person = client(filmed), track(filmed, "door", 0).linked
    shown = [
        entry["id"] for entry in http.post("/api/forget/preview", json={"person": person}).json()
    ]
    assert len(shown) == 2
    filmed.merge(person, track(filmed, "later", 0).linked)
    choice = {"person": person, "expected": shown}
    assert http.post("/api/forget", json=choice).status_code == 409
    assert http.post("/api/forget", json={}).status_code == 400
    assert len(filmed) == 7
    filmed.undo()
    assert http.post("/api/forget", json=choice).json() == {"forgotten": 2}
    assert "no longer" in http.get(f"/api/people/{person}").json()["detail"]


def test_every_edit_raises_the_revision_and_a_new_track_does_not(filmed, tmp_path, detector):
    a, b, seen = track(filmed, "door", 0), track(filmed, "later", 0), [filmed.state().revision]
    filmed.add(
        film(tmp_path / "new.mp4", abreast([7]), 2), video=resight.VideoSettings(detector=detector)
    )
    assert (filmed.state().revision, filmed.state().unlinked) == (seen[0], 1)
    for edit in (
        filmed.link_pending,
        lambda: filmed.judge(a.id, b.id, False),
        filmed.undo,
        lambda: filmed.name_person(a.linked, "Ada"),
        lambda: filmed.forget("Ada"),
    ):
        edit()
        seen.append(filmed.state().revision)
    assert seen == sorted(set(seen))


def test_matches_come_by_person_and_every_one_can_be_reached(site):
    entries = site.entries()
    for folder in sorted({entry.path.split("/")[-2] for entry in entries})[:3]:
        site.name([entry.id for entry in entries if f"/{folder}/" in entry.path], f"n{folder}")
    http, query = client(site), f"/api/find?entry={entries[0].id}"
    whole = http.get(query).json()
    assert sorted(len(group["matches"]) for group in whole["groups"]) == [1, 1, 1, 1, 3, 4, 4]
    best = [group["matches"][0]["score"] for group in whole["groups"]]
    assert best == sorted(best, reverse=True) and not whole["has_more"]
    some = http.get(f"{query}&top=5&each=1").json()
    assert some["has_more"]
    assert [g["matches"] for g in some["groups"]] == [g["matches"][:1] for g in whole["groups"][:5]]
    assert [g["has_more"] for g in some["groups"]] == [
        len(g["matches"]) > 1 for g in whole["groups"][:5]
    ]


def test_confirmed_matches_sharpen_a_search_and_rejected_ones_do_not(site):
    a, b, c, d = (entry.id for entry in site.entries()[:4])
    site.judge(a, b, True)
    site.judge(a, c, False)
    scores = {m.id: m.score for group in site.inquire(a, 20).groups for m in group.matches}
    vectors = site.vectors([a, b, d])
    assert scores[d] == pytest.approx(np.mean(vectors[:2] @ vectors[2]), abs=1e-5)
    page = client(site).get(f"/api/find/report?entry={a}&top=20").text
    assert (page.count("<b>confirmed</b>"), page.count("<b>rejected</b>")) == (1, 1)
    table = client(site).get(f"/api/find/report?entry={a}&top=20&form=csv").text
    assert len(table.splitlines()) == 16 and b in table


def test_an_upload_is_stored_only_with_a_judgement_and_goes_with_its_person(filmed):
    http, ada = client(filmed), track(filmed, "door", 0)
    key = http.post("/api/pictures", content=png(draw(abreast([0, 4]), 1, (448, 160)))).json()[
        "key"
    ]
    first, _ = http.get(f"/api/pictures/{key}/people").json()["people"]
    box = ",".join(map(str, first["box"]))
    found = http.get(f"/api/find?picture={key}&box={box}").json()
    assert (found["groups"][0]["matches"][0]["linked"], found["entry"]) == (ada.linked, None)
    refused = http.post(
        f"/api/pictures/{key}/judgements", json={"b": "x", "same": True, "box": box}
    )
    assert (refused.status_code, len(filmed)) == (404, 7)
    verdict = {"b": ada.id, "same": True, "box": box}
    entry = http.post(f"/api/pictures/{key}/judgements", json=verdict).json()["entry"]
    assert filmed.judged(entry) == {ada.id: True}
    assert filmed.entries(Filter(ids=[entry]))[0].time is None
    found = http.get(f"/api/find?picture={key}&box={box}").json()
    assert (found["entry"], found["judged"]) == (entry, {ada.id: True})
    assert (filmed.prune(), filmed.link().people, resight.report(filmed).people) == (0, 5, 5)
    for take_back in (filmed.undo, lambda: filmed.judge(entry, ada.id, None)):
        take_back()
        assert (len(filmed), len(filmed.people())) == (7, 5)
        http.post(f"/api/pictures/{key}/judgements", json=verdict)
    beside = verdict | {"b": track(filmed, "door", 1).id}
    assert "in view together" in http.post(f"/api/pictures/{key}/judgements", json=beside).text
    assert filmed.judged(entry) == {ada.id: True}
    assert filmed.forget(ada.linked) == 3
    assert "was forgotten" in http.get(f"/api/pictures/{key}").json()["detail"]


def test_a_crop_from_a_still_goes_with_its_video(filmed):
    http, door, hall = client(filmed), track(filmed, "door", 0), track(filmed, "hall", 0)
    verdict = {"b": hall.id, "same": True, "box": "20,16,84,144"}
    entry = http.post(f"/api/pictures/{door.id}@1/judgements", json=verdict).json()["entry"]
    assert entry not in {each.id for each in filmed.would_forget(source=hall.path)}
    assert filmed.forget(source=door.path) == 4


def test_held_pictures_are_bounded(monkeypatch):
    monkeypatch.setattr(held_pictures, "MOST_BYTES", 25)
    pictures = held_pictures.HeldPictures()
    first, _, last = (pictures.hold(bytes(10)) for _ in range(3))
    assert pictures.get(last).content == bytes(10)
    monkeypatch.setattr(held_pictures, "LASTS", -1)
    for key in (first, last):
        with pytest.raises(resight.ResightError, match="no longer holds"):
            pictures.get(key)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("entries/ID/similar?top=0", "top: Input should be greater than or equal to 1."),
        ("find?entry=ID&top=0", "top: Input should be greater than or equal to 1."),
        ("find", "Give the entry or the picture"),
        ("find?entry=ID&since=0999-01-01", "not a time"),
        ("find?picture=ID@1&box=1,2", "four numbers"),
        ("find?picture=ID@1&box=900,900,950,950", "covers nothing"),
        ("entries/ID/video?start=nan", "start: "),
        ("entries/ID/crop?number=99", "crop(s)"),
        ("people?page=0", "page: "),
        ("report?in_camera=attic", "nothing from camera attic"),
    ],
)
def test_mistakes_get_a_message(filmed, path, cause):
    response = client(filmed).get("/api/" + path.replace("ID", track(filmed, "door", 0).id))
    assert 400 <= response.status_code < 500
    assert cause in response.json()["detail"]


def test_the_day_has_the_reports_figures_and_no_name_that_is_gone(filmed):
    http, ada = client(filmed), track(filmed, "door", 0)
    filmed.merge(ada.linked, track(filmed, "later", 0).linked)
    filmed.name_person(ada.linked, "Ada")
    figures = http.get("/api/report").json()["report"]
    assert (figures["people"], figures["visits"]) == (4, 7) == (resight.report(filmed).people, 7)
    assert [place["camera"] for place in figures["dwell"]] == ["2", "10"]
    assert figures["came_back"][0]["name"] == "Ada"
    assert http.get("/api/report?without_named=true&in_camera=2").json()["report"]["people"] == 2
    assert len(http.get("/api/report/file?form=csv").text.splitlines()) == 8
    assert "4 people, 7 visits" in http.get("/api/report/file").text
    filmed.forget("Ada")
    assert "Ada" not in http.get("/api/report").text


def test_a_slow_days_other_thresholds_are_counted_only_for_one_who_stays(filmed, monkeypatch):
    monkeypatch.setattr(slow_answers, "QUICK", 0)
    http, begun, prepare = client(filmed), [], slow_answers.Kept.prepare
    monkeypatch.setattr(slow_answers.Kept, "prepare", lambda *a: begun.append(a) or prepare(*a))
    first = http.get("/api/report").json()
    assert first["as_of"] and first["report"]["looser"] is None and not begun
    while (later := http.get("/api/report").json())["as_of"]:
        time.sleep(0.01)
    assert later["report"]["looser"] == resight.report(filmed).looser


def test_a_camera_whose_watch_was_killed_has_stopped(filmed):
    cameras = board.Board(filmed.folder, ["door"])
    cameras.close()
    (path,) = filmed.folder.glob("store/cameras/*.json")
    path.write_text(path.read_text().replace("stopped", "connected"))  # as a kill leaves it
    for silent, state in ((1, "connected"), (60, "stopped")):
        os.utime(path, (0, time.time() - silent))
        assert client(filmed).get("/api/live").json()[0]["status"]["state"] == state


def test_slow_work_is_done_once_and_renewed_in_the_background(monkeypatch):
    monkeypatch.setattr(slow_answers, "QUICK", -1)
    monkeypatch.setattr(slow_answers, "REST", 0)
    answers, may_end = slow_answers.Kept(), threading.Event()
    assert answers.get("a", 1, lambda: "old").value == "old"
    assert answers.get("a", 1, lambda: 1 / 0).value == "old"
    assert answers.get("a", 2, lambda: may_end.wait() and "new").value == "old"
    may_end.set()
    while (answer := answers.get("a", 2, lambda: 1 / 0)).value == "old":
        time.sleep(0.01)
    assert (answer.value, answer.generation) == ("new", 2)
    with pytest.raises(ZeroDivisionError):
        answers.get("b", 2, lambda: 1 / 0)


def uploaded(http, content, query):
    """The job, when it has ended."""
    response = http.post(f"/api/videos?{query}", content=content)
    assert response.status_code == 202, response.text
    while (job := http.get("/api/jobs").json()[0])["stage"] not in ("done", "failed"):
        time.sleep(0.02)
    return job


def test_an_uploaded_video_moves_with_its_gallery_and_goes_with_its_last_person(tmp_path, detector):
    gallery = Gallery(tmp_path / "site")
    http, video = client(gallery, detector=detector), film(tmp_path / "a.mp4", abreast([0, 1]), 3)
    job = uploaded(http, video.read_bytes(), "name=../../ch03_20270131093000.MP4")
    assert (job["stage"], job["message"]) == ("done", "It has 2 track(s) of 2 people.")
    a, b = gallery.entries()
    assert (a.camera, f"{a.time.astimezone():%d %H:%M}") == ("ch03", "31 09:30")
    assert uploaded(http, video.read_bytes(), "name=again.mp4&camera=door")["stage"] == "done"
    assert (len(gallery), gallery.cameras()) == (2, ["door"])
    (listed,) = http.get("/api/videos").json()
    assert (listed["name"], listed["tracks"]) == ("ch03_20270131093000.MP4", 2)

    gallery = Gallery(shutil.move(gallery.folder, tmp_path / "moved"))
    http = client(gallery, detector=detector)
    assert http.get(f"/api/entries/{a.id}/video").status_code == 200
    gallery.forget(a.linked)
    assert [video["tracks"] for video in http.get("/api/videos").json()] == [1]
    gallery.forget(b.linked)
    assert not list(gallery.folder.glob("uploads/*"))


def test_an_uploaded_video_is_forgotten_whole_or_expires(tmp_path, detector):
    gallery = Gallery(tmp_path / "site")
    http = client(gallery, detector=detector)
    videos = [film(tmp_path / "a.mp4", abreast(own), 2).read_bytes() for own in ([0], [], [1])]
    for video, count in zip(videos, (1, 0)):
        uploaded(http, video, "name=a.mp4")
        path = f"/api/videos/{http.get('/api/videos').json()[0]['id']}/forget"
        shown = [entry["id"] for entry in http.post(f"{path}/preview").json()]
        assert http.post(path, json={"expected": shown}).json() == {"forgotten": count}
        assert not list(gallery.folder.glob("uploads/*"))
    assert "was forgotten" in uploaded(http, videos[0], "name=b.mp4")["message"]
    uploaded(http, videos[2], "name=c.mp4")
    assert gallery.retain("0.001s") == 1
    assert not list(gallery.folder.glob("uploads/*"))


def test_what_is_no_video_is_refused_and_not_kept(filmed):
    http, other = client(filmed), track(filmed, "hall", 0).path
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:6,\n{other}\n#EXT-X-ENDLIST\n"
    for content in (b"junk", playlist, f"ffconcat version 1.0\nfile {other}\n"):
        job = uploaded(http, content, "name=a.mp4")
        assert job["stage"] == "failed" and job["message"].startswith("Cannot read a.mp4")
    for query, content, cause in (
        ("name=a.txt", b"x", "not named like a video"),
        ("name=a.mp4", b"", "empty"),
        ("name=a.mp4&start=noon", b"x", "not a time"),
        ("name=01-02-2027_093000.mp4", b"x", "two ways"),
    ):
        assert cause in http.post(f"/api/videos?{query}", content=content).json()["detail"]
    too_large = http.post("/api/videos?name=a.mp4", headers={"content-length": "2000000001"})
    assert (too_large.status_code, "2,000 MB" in too_large.text) == (413, True)
    assert len(filmed) == 7 and not list(filmed.folder.glob("uploads/*"))


def test_an_upload_leaves_the_gallery_room_to_write(filmed, monkeypatch):
    usage = shutil.disk_usage(filmed.folder)._replace(free=200_000_500)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    refused = client(filmed).post("/api/videos?name=a.mp4", content=bytes(1000))
    assert "only 200 MB free" in refused.json()["detail"]
    assert not list(filmed.folder.glob("uploads/*"))
