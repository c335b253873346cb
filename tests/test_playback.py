"""Tracks played from their videos, and stills of them."""

import io
import os
import shutil

import av
import numpy as np
import pytest
from pages import client, track
from PIL import Image
from scenes import GROUND, Walk, abreast, film, track_file, write_video

from resight import Gallery, VideoSettings
from resight.video.decode import Video
from resight.video.playing import COVER, OUTLINE, Footage


def frames_of(response):
    assert response.headers["content-type"] == "video/mp4", response.text
    with av.open(io.BytesIO(response.content)) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        return [
            (f.time, f.to_ndarray(format="rgb24").astype(int)) for f in container.decode(video=0)
        ]


def columns(pixels, colour, least=20):
    """Those with some pixels of a colour."""
    return np.flatnonzero((np.abs(pixels - colour).max(axis=2) < 45).sum(axis=0) >= least)


def marks(pixels):
    """The slots, from the left, in which someone's magenta square shows."""
    return set((columns(pixels, (255, 0, 255), 8) // 100).tolist())


def test_a_track_plays_with_its_box_in_a_codec_that_browsers_have(filmed):
    entry = track(filmed, "door", 1)
    frames = frames_of(client(filmed).get(f"/api/entries/{entry.id}/video"))
    assert frames[-1][0] == pytest.approx(entry.end - entry.start, abs=0.01)
    for seconds, pixels in frames[::10]:
        left, _, right, _ = abreast(range(3))[1].box(entry.start + seconds)
        assert columns(pixels, OUTLINE, 100)[[0, -1]] == pytest.approx([left, right], abs=6)
    part = client(filmed).get(f"/api/entries/{entry.id}/video?start=2&end=3")
    assert [round(seconds, 1) for seconds, _ in frames_of(part)] == [n / 10 for n in range(11)]


def numbered_frames(count):
    """Each shows its number in binary."""
    bits = (np.arange(count)[:, None] >> np.arange(9)) & 1
    return [
        Image.fromarray(np.kron(255 * row[None], np.ones((32, 16))).astype("u1")).convert("RGB")
        for row in bits
    ]


def number_in(image):
    return int((np.asarray(image.convert("L"))[16, 8::16] > 127) @ (1 << np.arange(9)))


@pytest.mark.parametrize(
    ("name", "options", "seeks"),
    [
        ("a.mp4", {"g": 25}, True),
        ("a.mkv", {"g": 25}, True),
        ("a.ts", {"g": 25}, True),
        ("a.flv", {"g": 25}, True),
        ("a.avi", {"g": 25}, True),
        ("b.avi", {"codec": "mjpeg"}, True),
        ("a.webm", {"codec": "libvpx", "g": 25}, True),
        ("a.mpg", {"codec": "mpeg2video", "rate": 25, "bf": 2}, None),
        ("a.wmv", {"codec": "wmv2"}, None),
        ("b.mp4", {"codec": "libx265", "x265-params": "keyint=25:log-level=0"}, True),
        ("paused.mkv", {"g": 25, "stamps": [n + 400 * (n > 100) for n in range(300)]}, True),
        ("a.h264", {"g": 25}, False),
        ("joined.ts", {"g": 25}, False),
    ],
)
def test_a_still_is_the_frame_that_indexing_gave_that_time(tmp_path, name, options, seeks):
    path, frames = tmp_path / name, numbered_frames(300)
    if name == "joined.ts":
        halves = [
            write_video(path, half, **options).read_bytes() for half in (frames[:150], frames[150:])
        ]
        path.write_bytes(b"".join(halves))
    else:
        write_video(path, frames, **options)
    with Video(str(path)) as video:
        times = [frame.seconds for frame in video]
    footage = Footage(str(path), "", None, times[-1], [])
    for number in (0, 1, 49, 50, 51, 133, 151, 274, 299):
        assert number_in(footage.still(times[number], [])[0]) == number
    with Video(str(path)) as video:
        assert seeks in (None, video.skip_towards(times[274], times[-1]) > times[200])


def test_a_still_has_the_true_shape_and_its_people(tmp_path, detector):
    gallery, walks = Gallery(tmp_path / "site"), abreast([0, 1])
    film(tmp_path / "wide.mp4", walks, 3, aspect=2)
    only_first = track_file(tmp_path / "first.txt", walks[:1], 3)
    gallery.add(tmp_path / "wide.mp4", video=VideoSettings(tracks=only_first))
    http, (entry,) = client(gallery, detector=detector), gallery.entries()
    assert Image.open(io.BytesIO(http.get(f"/api/pictures/{entry.id}@1").content)).size == (
        896,
        160,
    )
    tracked, other = http.get(f"/api/pictures/{entry.id}@1.0/people").json()["people"]
    assert (tracked["entry"]["id"], tracked["box"]) == (entry.id, [38, 16, 166, 144])
    assert other["entry"] is None
    assert np.mean(other["box"][::2]) == pytest.approx(2 * (119 + 32), abs=4)


def test_only_the_stretches_in_view_are_served(tmp_path):
    gallery = Gallery(tmp_path / "site")
    walks = [Walk(0, 1, 2, 10, 10), Walk(1, 3, 5, 110, 10), Walk(0, 6, 7, 10, 10)]
    film(tmp_path / "a.mp4", walks, 8)
    track_file(tmp_path / "a.txt", walks, 8, ids=[1, 2, 1])
    gallery.add(tmp_path / "a.mp4")
    http, id = client(gallery), track(gallery, "a.mp4", 0).id
    assert http.get(f"/api/entries/{id}").json()["spans"] == [[1, 1.9], [6, 6.9]]
    frames = frames_of(http.get(f"/api/entries/{id}/video"))
    assert [marks(pixels) for _, pixels in frames] == [{0}] * 20
    for outside in (f"entries/{id}/video?start=3&end=5", f"pictures/{id}@4", f"pictures/{id}@0"):
        assert "not in view" in http.get(f"/api/{outside}").json()["detail"]
    for key in (f"{id}@nan", f"{id}@", "a.mp4@1", "..%2Fa.mp4"):
        assert http.get(f"/api/pictures/{key}").status_code == 404


def test_a_forgotten_person_is_not_offered_and_is_covered_beside_others(filmed):
    http, gone, stays = client(filmed), track(filmed, "hall", 1), track(filmed, "hall", 0)
    assert marks(frames_of(http.get(f"/api/entries/{stays.id}/video"))[10][1]) == {0, 1, 2}
    filmed.forget(gone.linked)
    for path in (f"entries/{gone.id}/video", f"entries/{gone.id}", f"pictures/{gone.id}@1"):
        assert http.get(f"/api/{path}").status_code == 404
    assert http.get(f"/api/entries/{stays.id}").json()["covered"] == 1
    for _, pixels in frames_of(http.get(f"/api/entries/{stays.id}/video?end=4")):
        assert marks(pixels) == {0, 2}
    still = np.asarray(Image.open(io.BytesIO(http.get(f"/api/pictures/{stays.id}@2").content)))
    assert np.abs(still[16:144, 129:193].astype(int) - COVER).max() < 8
    assert np.abs(still[:, 400:].astype(int) - GROUND).max() < 8
    assert len(http.get(f"/api/pictures/{stays.id}@2/people").json()["people"]) == 2


def test_a_forgotten_person_is_covered_just_before_and_after_their_track(tmp_path):
    gallery, stays = Gallery(tmp_path / "site"), Walk(0, 0, 6, 10, 1)
    film(tmp_path / "a.mp4", [stays, Walk(1, 1.5, 4.5, 210, 1)], 6)
    track_file(tmp_path / "a.txt", [stays, Walk(1, 2, 4, 210, 1)], 6)  # as a detector cuts it short
    gallery.add(tmp_path / "a.mp4")
    gallery.link()
    address = f"/api/entries/{track(gallery, 'a.mp4', 0).id}/video"
    assert marks(frames_of(client(gallery).get(address))[17][1]) == {0, 2}
    gallery.forget(track(gallery, "a.mp4", 2).linked)
    assert [marks(pixels) for _, pixels in frames_of(client(gallery).get(address))] == [{0}] * 60


def test_only_the_footage_that_was_indexed_is_served(tmp_path, crops):
    gallery, path, walks = Gallery(tmp_path / "site"), tmp_path / "a.ts", abreast([0])
    options = {"tune": "zerolatency", "threads": 1}
    film(path, walks, 2, **options)
    track_file(tmp_path / "a.txt", walks, 2)
    gallery.add([path, next(crops.rglob("*.jpg"))])
    http, (picture, entry) = client(gallery), gallery.entries()

    def problem(id=entry.id):
        said, video = http.get(f"/api/entries/{id}").json(), http.get(f"/api/entries/{id}/video")
        assert said["problem"] == (video.json()["detail"] if video.status_code == 404 else None)
        return said["problem"]

    os.utime(path, (1, 1))
    assert problem() is None
    film(path, walks, 3, **options)  # it has grown
    assert problem() is None
    film(path, abreast([5]), 3, **options)  # other footage, with the same empty first frame
    assert "has changed" in problem()
    path.write_text("secret")
    assert "has changed" in problem()
    path.unlink()
    assert "is missing" in problem()
    assert "a picture" in problem(picture.id)


def test_a_folder_of_frames_plays_and_so_does_a_copy_of_a_missing_video(tmp_path, filmed, detector):
    entry, folder = track(filmed, "later", 0), tmp_path / "frames"
    folder.mkdir()
    with Video(entry.path) as video:
        for frame in video:
            Image.fromarray(frame.pixels).save(folder / f"{frame.number}.png")
    gallery = Gallery(tmp_path / "other")
    copies = [shutil.copy(entry.path, tmp_path / name) for name in ("a.mp4", "b.mp4")]
    gallery.add([folder, *copies], video=VideoSettings(detector=detector))
    os.remove(next(each.path for each in gallery.entries() if each.path.endswith(".mp4")))
    for each in gallery.entries():
        assert len(frames_of(client(gallery).get(f"/api/entries/{each.id}/video?end=2"))) > 15
    assert len(gallery) == 2
