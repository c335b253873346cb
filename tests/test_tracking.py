"""From footage to tracks, through a real ONNX detector."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scenes import Walk, draw, film, track_file, write_video

import resight
from resight import Gallery, VideoSettings
from resight.gallery import run
from resight.video import boxes
from resight.video.decode import Video
from resight.video.decoder import Decoder
from resight.video.detectors.exported import Yolox
from resight.video.mot import read_mot


@pytest.fixture
def index(tmp_path, detector):
    def run(path, **settings):
        gallery = Gallery(tmp_path / "site")
        gallery.add(path, video=VideoSettings(detector=detector, **settings))
        return gallery

    return run


def followed(gallery, walks, rate, since=0):
    """For each walk, the share of its frames that the best one track covers."""
    trails = gallery.trails([entry.id for entry in gallery.entries()]).values()
    shares = []
    for walk in walks:
        hits = [
            np.sum(boxes.overlap(t.boxes, np.array([walk.box(since + s) for s in t.seconds])) > 0.5)
            for t in trails
        ]
        shares.append(max(hits) / round((walk.end - walk.start) * rate))
    return shares


@pytest.mark.parametrize("rate", [1, 2, 5, 25])
def test_brisk_walkers_who_cross_are_tracked_at_any_rate(tmp_path, index, rate):
    """They walk 1.1 of their height a second."""
    walks = [
        Walk(0, 0, 5, 5, 88, 20, 80),
        Walk(2, 0, 5, 440, -88, 50, 80),
        Walk(5, 1, 6, 5, 88, 140, 80),
    ]
    gallery = index(film(tmp_path / "v.mp4", walks, 7, rate, (512, 256)))
    assert len(gallery) == 3
    assert min(followed(gallery, walks, rate)) >= 0.9


def test_a_track_is_mended_behind_a_pillar_and_has_a_box_in_every_frame(tmp_path, index, cli):
    walks = [Walk(0, 0, 8, 5, 45)]
    frames = [draw(walks, n / 25, (448, 160)) for n in range(200)]
    for image in frames:
        ImageDraw.Draw(image).rectangle((150, 0, 260, 160), "black")
    gallery = index(write_video(tmp_path / "v.mp4", frames, rate=25))
    (person,) = cli("link", "--gallery", gallery.folder, "--mot", tmp_path / "mot")
    assert len(person["tracks"]) == 1
    assert read_mot(tmp_path / "mot/v.linked.txt", (448, 160)).frames.tolist() == list(
        range(1, 201)
    )


def test_a_track_that_jumps_to_another_person_is_split(tmp_path, index):
    walks = [Walk(0, 0, 4, 5, 40), Walk(5, 4, 8, 165, 40)]
    gallery = index(film(tmp_path / "v.mp4", walks, 8))
    first, second = sorted(gallery.entries(), key=lambda entry: entry.start)
    assert (first.start, second.end) == (0, 7.9)
    assert 3 <= first.end < second.start <= 5
    assert len(resight.link(gallery)) == 2


def test_a_poster_is_no_visit_but_someone_who_comes_and_waits_is(tmp_path, index, capsys):
    poster, passer = Walk(1, 0, 99, 20), Walk(2, 3, 7, 10, 50)
    waiter = [Walk(0, 8, 10, 380, -40), Walk(0, 10, 25, 300), Walk(0, 25, 27, 300, 40)]
    gallery = index(film(tmp_path / "v.mp4", [poster, passer, *waiter], 30, g=20))
    spans = sorted([entry.start, entry.end] for entry in gallery.entries())
    np.testing.assert_allclose(spans, [[3.3, 7], [8, 27]], atol=0.5)
    assert "never move" in capsys.readouterr().err


def test_small_people_in_a_large_frame_are_found(tmp_path, index, detector):
    walks = [Walk(0, 0, 3, 300, 30, 200, 48), Walk(2, 0, 3, 1500, -30, 800, 56)]
    gallery = index(film(tmp_path / "v.mp4", walks, 3, size=(1920, 1080), preset="ultrafast"))
    assert len(gallery) == 2
    assert min(followed(gallery, walks, 10)) > 0.75
    found = resight.detect_people(draw(walks, 0, (1920, 1080)), detector)
    assert len(found) == 2
    assert boxes.overlap(np.array(found), np.array([walk.box(0) for walk in walks])).min() > 0.6


@pytest.mark.parametrize("options", [{"g": 20, "bf": 0}, {"g": 250}, {"g": 100, "bf": 0}], ids=str)
@pytest.mark.parametrize("noise", [0, 3])
def test_empty_footage_costs_little_and_nobody_is_missed(
    tmp_path, index, monkeypatch, options, noise
):
    walks, rng = [Walk(0, 13.3, 15.3, 100, 50), Walk(2, 44.1, 46.1, 300)], np.random.default_rng(0)
    grain, frames = rng.normal(0, noise, (200, 448, 1)), []
    for n in range(600):
        image = draw(walks, n / 10, (448, 160))
        if noise:  # and a clock in the corner
            ImageDraw.Draw(image).text((380, 2), f"09:30:{n // 10:02}", "white")
        pixels = np.asarray(image) + grain[rng.integers(40) :][:160]
        frames.append(Image.fromarray(pixels.clip(0, 255).astype("u1")))
    path = write_video(tmp_path / "v.mp4", frames, preset="veryfast", **options)
    looks, packets, look, decode = [], [], Yolox.run, Decoder._decode
    monkeypatch.setattr(Yolox, "run", lambda *given: (looks.append(1), look(*given))[1])
    monkeypatch.setattr(Decoder, "_decode", lambda *given: (packets.append(1), decode(*given))[1])
    gallery = index(path)
    assert len(gallery) == 2
    assert min(followed(gallery, walks, 10)) >= 0.85
    assert len(looks) < (300 if noise else 60)
    assert noise or len(packets) < 400


def test_one_person_through_three_clips_is_one_visit(tmp_path, index, cli):
    """Two who look the same, so that only the way that each walks can tell them apart."""
    walks = [Walk(0, 1, 29, 5, 13, 10, 80), Walk(0, 1, 29, 400, -13, 150, 80)]
    for second in (20, 0, 10):
        path = tmp_path / f"in/door/2027-01-31/09/30.{second:02}.mp4"
        film(path, walks, 10, size=(448, 256), since=second)
        gallery = index(tmp_path / "in")
        people = resight.link(gallery, threshold=1)
    assert [len(person.tracks) for person in people] == [3, 3]
    for person in people:
        (visit,) = person.visits
        assert (visit.camera, round(visit.seconds)) == ("door", 28)
        rows = {
            round(t.boxes[0, 1] / 100)
            for t in gallery.trails([t.id for t in visit.tracks]).values()
        }
        assert len(rows) == 1
    assert [person["visits"] for person in cli("people", "--gallery", gallery.folder)] == [1, 1]


def test_detections_from_a_file_are_tracked(tmp_path, cli):
    walks = [Walk(0, 0, 3, 5, 40), Walk(2, 1, 3, 300, -40), Walk(5, 8, 10, 130, 40)]
    path = film(tmp_path / "v.mp4", walks, 10)
    rows = track_file(tmp_path / "det/det.txt", walks, 10, ids=[-1] * 3)
    for option in ("--detections", "--tracks"):
        assert cli("index", path, option, rows, "--gallery", tmp_path / option[2:])["tracks"] == 3
        assert min(followed(Gallery(tmp_path / option[2:]), walks, 10)) > 0.9


def test_an_interrupted_video_goes_on_from_where_it_was(tmp_path, index, monkeypatch):
    walks = [Walk(n % 3, 8 * n, 8 * n + 3, 5, 100) for n in range(6)]
    path, take, seen = film(tmp_path / "v.mp4", walks, 46, g=20), run.Run.take, []

    def failing(self, progress):
        seen.append(progress.settled)
        take(self, progress)
        if progress.settled > 30:
            raise KeyboardInterrupt

    monkeypatch.setattr(run, "COMMIT_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run.Run, "take", failing)
        index(path)
    before = Gallery(tmp_path / "site").entries()
    assert 2 <= len(before) < 6
    numbers, sample = [], Video.sample
    monkeypatch.setattr(
        Video, "sample", lambda *given: (numbers.append(f.number) or f for f in sample(*given))
    )
    gallery = index(path)
    assert min(numbers) > 250
    assert gallery.entries()[: len(before)] == before
    assert [round(entry.start) for entry in gallery.entries()] == [0, 8, 16, 24, 32, 40]


def test_boxes_keep_up_after_key_frames_out_of_step(tmp_path, index):
    walks = [Walk(0, 0, 2, 5, 100), Walk(2, 9, 12, 5, 120)]
    gallery = index(film(tmp_path / "v.mp4", walks, 13, 25, g=51, sc_threshold=0))
    trail = gallery.trails([gallery.entries()[-1].id]).popitem()[1]
    assert np.abs(trail.boxes[:, 0] - [walks[1].box(s)[0] for s in trail.seconds]).mean() < 4


def test_no_track_spans_a_pause_in_the_recording(tmp_path, index):
    frames = [draw([Walk(0, 0, 6, 5, 40)], n / 10, (448, 160)) for n in range(60)]
    gallery = index(
        write_video(tmp_path / "v.mkv", frames, stamps=[*range(30), *range(3000, 3030)])
    )
    assert [(round(entry.start), round(entry.end)) for entry in gallery.entries()] == [
        (0, 3),
        (300, 303),
    ]


def test_someone_motionless_throughout_can_be_kept(tmp_path, index):
    path = film(tmp_path / "v.mp4", [Walk(0, 0, 99, 100)], 10)
    assert not len(index(path))
    assert [(entry.start, entry.end) for entry in index(path, keep_still=True).entries()] == [
        (0, 9.9)
    ]
