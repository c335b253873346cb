"""Recordings as recorders leave them."""

import os
import shutil
import struct
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from scenes import Walk, abreast, clip, draw, film, track_file, write_video

import resight
from resight import Gallery, ResightError, VideoSettings
from resight.video import boxes, naming
from resight.video.decode import Video


def counting(count, first=0):
    """Frames that show their own number, in black and white bands."""
    bits = (np.arange(first, first + count)[:, None] >> np.arange(8)) & 1
    return [
        Image.fromarray(np.tile(255 * row.repeat(16), (96, 1)).astype("u1")).convert("RGB")
        for row in bits
    ]


def shown(frame):
    return int((frame.pixels[48, 8::16, 1] > 128) @ 2 ** np.arange(8))


def read(path):
    with Video(str(path)) as video:
        frames = list(video)
    assert [frame.number for frame in frames] == list(range(1, len(frames) + 1))
    assert not video.damage
    return [shown(frame) for frame in frames], np.array([frame.seconds for frame in frames])


KINDS = {
    "a.mp4": {}, "a.mkv": {}, "a.avi": {}, "a.3gp": {}, "a.flv": {}, "a.h264": {},
    "a.m2ts": {"format": "mpegts"}, "a.asf": {"codec": "wmv2"}, "a.mpg": {"codec": "mpeg2video", "bf": 2},
    "a.hevc": {"codec": "libx265", "x265-params": "log-level=0:keyint=12:open-gop=0"},
    "hevc.mp4": {"codec": "libx265", "x265-params": "log-level=0:keyint=12"},
    "refresh.mp4": {"x264-params": "intra-refresh=1"},
    "av1.mp4": {"codec": "libsvtav1", "preset": 12},
    "open.ts": {"x264-params": "open-gop=1"}, "m.avi": {"codec": "mjpeg"},
}  # fmt: skip


@pytest.mark.parametrize("name", KINDS)
def test_every_way_of_reading_agrees_on_each_frames_number_and_time(tmp_path, name):
    path = write_video(tmp_path / name, counting(60), **{"g": 12} | KINDS[name])
    numbers, seconds = read(path)
    assert numbers == list(range(60))
    assert seconds == pytest.approx(np.arange(60) / 10)
    with Video(str(path)) as video:
        assert [(f.number, shown(f)) for f in video.pick({2, 23, 24, 47}, [])] == [
            (n, n - 1) for n in (2, 23, 24, 47)
        ]
    with Video(str(path)) as video:
        sampled = [(f.number, shown(f)) for f in video.sample(2, since=2.9)]
    assert name == "refresh.mp4" or sampled == [(n + 1, n) for n in (30, 35, 40, 45, 50, 55, 59)]


def write_dav(path, raw):
    """Dahua's container: each H.264 packet between a header and a footer."""
    with av.open(str(raw)) as container, path.open("wb") as out:
        for number, packet in enumerate(p for p in container.demux(video=0) if p.size):
            extension = bytes([0x81, 0, 8, 10, 0x80, 0, 448 // 8, 160 // 8])
            size = 24 + len(extension) + packet.size + 8
            date = 27 << 26 | 1 << 22 | 31 << 17 | 9 << 12 | number // 10
            kind = 0xFD if packet.is_keyframe else 0xFC
            out.write(
                struct.pack(
                    "<4sBBBBIIIHBB",
                    b"DHAV",
                    kind,
                    0,
                    0,
                    0,
                    number,
                    size,
                    date,
                    100 * number,
                    len(extension),
                    0,
                )
            )
            out.write(extension + bytes(packet) + struct.pack("<4sI", b"dhav", size))


def test_a_folder_of_every_kind_with_bad_clips_among_them(tmp_path, detector, cli, capsys):
    folder = tmp_path / "in"
    for person, name in enumerate(("a.h264", "b.M2TS", "c.3gp", "d.asf")):
        film(folder / name, abreast([person]), 2, format={"b.M2TS": "mpegts"}.get(name), bf=0)
    write_dav(folder / "e.dav", film(tmp_path / "e.h264", abreast([7]), 2, bf=0))
    (folder / "empty.mp4").touch()
    (folder / "junk.ts").write_bytes(b"not a video" * 99)
    (folder / "dangling.mp4").symlink_to(tmp_path / "nowhere")
    (folder / "a.txt").write_text('"' + "x" * 200_000)
    (folder / "c.txt").write_text("1,0.5,0.1,0.2")
    for name in ("a.idx", "b.idx", "notes.DOCX", "of-no-clip.txt"):
        (folder / name).touch()
    done = cli("index", folder, "--gallery", tmp_path / "g", "--detector", detector)
    assert (done["embedded"], done["tracks"]) == (5, 5)
    assert done["passed_over"] == {".txt": 1, ".idx": 2, ".docx": 1}
    assert sorted(Path(path).name for path in done["skipped"]) == [
        "dangling.mp4",
        "empty.mp4",
        "junk.ts",
    ]
    assert [round(entry.end, 1) for entry in Gallery(tmp_path / "g").entries()] == [1.9] * 5


@pytest.mark.parametrize("space", ["ITU601", "ITU709"])
def test_colours_follow_the_videos_own_matrix(tmp_path, space):
    colour = (200, 40, 60)
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 10)
        stream.cctx.width = stream.cctx.height = 64
        stream.cctx.colorspace = {"ITU601": 6, "ITU709": 1}[space]
        frame = av.VideoFrame.from_image(Image.new("RGB", (64, 64), colour))
        container.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace=space)))
        container.mux(stream.encode())
    with Video(str(tmp_path / "a.mp4")) as video:
        (frame,) = video
    for pixels in (frame.pixels, frame.resized(16, 16)):
        assert np.abs(pixels[8, 8] - np.array(colour)).max() <= 3


@pytest.mark.parametrize("second_clock", [0, 5, 10**5])
def test_recordings_joined_with_cat_go_on_from_the_jump(tmp_path, second_clock):
    first = write_video(tmp_path / "1.ts", counting(30), stamps=range(20, 50))
    second = write_video(
        tmp_path / "2.ts", counting(30, 30), stamps=range(second_clock, second_clock + 30)
    )
    (tmp_path / "both.ts").write_bytes(first.read_bytes() + second.read_bytes())
    numbers, seconds = read(tmp_path / "both.ts")
    assert numbers == list(range(60))
    assert seconds == pytest.approx(np.arange(60) / 10)


@pytest.mark.parametrize("bf", [0, 3])
def test_one_timestamp_far_ahead(tmp_path, bf):
    source = write_video(tmp_path / "a.mkv", counting(40), bf=bf)
    with av.open(str(source)) as given, av.open(str(tmp_path / "b.mkv"), "w") as out:
        stream = out.add_stream_from_template(given.streams.video[0])
        for number, packet in enumerate(p for p in given.demux() if p.size):
            packet.pts += 30_000 * (number == 15)
            packet.stream = stream
            out.mux(packet)
    with Video(str(tmp_path / "b.mkv")) as video:
        frames = list(video)
    assert list(map(shown, frames)) == list(range(40))
    assert [frame.seconds for frame in frames] == pytest.approx(np.arange(40) / 10, abs=0.35)
    assert not video.damage


def test_small_faults_of_a_transport_streams_clock(tmp_path):
    path = write_video(tmp_path / "a.ts", counting(90), g=30, bf=0, sc_threshold=0)
    with av.open(str(path)) as container:
        places = [packet.pos for packet in container.demux() if packet.size]
    whole = bytearray(path.read_bytes())
    (tmp_path / "joined.ts").write_bytes(whole + whole[places[20] :])
    assert read(tmp_path / "joined.ts")[0] == [*range(90), *range(30, 90)]
    # The third byte of a timestamp counts in steps of 2^15 ticks, so this is five seconds.
    whole[whole.index(b"\0\0\x01\xe0", places[10]) + 11] += 2 * 14
    path.write_bytes(whole)
    assert read(path)[0] == list(range(90))


def test_a_raw_stream_whose_key_frames_come_early(tmp_path):
    settings = {"codec": "libx265", "x265-params": "log-level=0:keyint=12:open-gop=1"}
    assert read(write_video(tmp_path / "a.hevc", counting(60), **settings))[0] == list(range(60))


def test_a_raw_stream_that_is_cut_before_its_first_key_frame(tmp_path):
    path = write_video(tmp_path / "a.h264", counting(40), g=10, sc_threshold=0)
    with av.open(str(path)) as container:
        third = [packet.pos for packet in container.demux()][3]
    path.write_bytes(path.read_bytes()[third + 5 :])
    numbers, seconds = read(path)
    assert numbers == list(range(10, 40))
    assert seconds == pytest.approx(np.arange(30) / 10)


def test_frames_that_an_edit_list_hides(tmp_path):
    numbers, seconds = read(
        write_video(tmp_path / "a.mp4", counting(30), stamps=range(-5, 25), sc_threshold=0)
    )
    assert numbers == list(range(5, 30))
    assert seconds[-1] == pytest.approx(2.4)


def test_rotation_and_variable_frame_rate(tmp_path):
    upright = Image.new("RGB", (64, 96))
    upright.paste("white", (0, 0, 32, 16))
    stored = upright.rotate(90, expand=True)
    write_video(tmp_path / "phone.mp4", [stored] * 5, stamps=[0, 1, 7, 300, 301], rotation=-90)
    with Video(str(tmp_path / "phone.mp4")) as video:
        frames = list(video)
    assert [frame.seconds for frame in frames] == pytest.approx([0, 0.1, 0.7, 30, 30.1])
    assert not video.damage
    write_video(tmp_path / "still.mp4", [stored] * 40, rotation=-90, g=10)
    with Video(str(tmp_path / "still.mp4")) as video:
        keys = list(video.sample(10, moved=lambda *_: False))
    assert [frame.number for frame in keys] == [1, 11, 21, 31]
    for frame in (frames[0], keys[0]):
        assert np.abs(frame.pixels - np.asarray(upright, int)).mean() < 3
        assert frame.resized(32, 48)[2, 2, 0] > 200


def test_a_title_that_is_not_utf8(tmp_path):
    """Recorders write their own code page into the file."""
    path = write_video(tmp_path / "a.mp4", counting(3))
    path.write_bytes(path.read_bytes().replace(b"Lavf", "门口".encode("gbk")))
    assert read(path)[0] == [0, 1, 2]


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_cut_off_video_keeps_what_was_read(tmp_path, embedder, name, codec):
    noise = np.random.default_rng(0).integers(255, size=(60, 64, 64, 3), dtype="u1")
    path = write_video(tmp_path / name, list(map(Image.fromarray, noise)), codec=codec)
    (tmp_path / "t.txt").write_text("".join(f"{n},1,5,5,20,40\n" for n in range(1, 61)))
    gallery, settings = Gallery(tmp_path / "g", embedder), VideoSettings(tracks=tmp_path / "t.txt")
    assert not gallery.add(path, video=settings).skipped
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "cut off" in gallery.add(path, video=settings).skipped[str(path)]
    (entry,) = gallery.entries()
    assert 1 < entry.end < 4
    path.write_bytes(b"not a video")
    assert "not a video" in gallery.add(path, video=settings).skipped[str(path)]
    assert gallery.entries() == [entry]


def test_pixels_that_are_not_square(tmp_path, detector, cli):
    walks = [Walk(0, 0, 2, 100, 40)]
    frames = [draw(walks, n / 10, (448, 160)).resize((224, 160)) for n in range(20)]
    path = write_video(tmp_path / "v.mp4", frames, aspect=Fraction(2))
    gallery = Gallery(tmp_path / "g")
    gallery.add(path, video=VideoSettings(detector=detector))
    (entry,) = gallery.entries()
    stored = np.array(walks[0].box(0)) / [2, 1, 2, 1]
    assert boxes.overlap(gallery.trails([entry.id])[entry.id].boxes[0], stored) > 0.75
    width, height = resight.data.pictures.open_picture(gallery.crops([entry.id])[entry.id][0]).size
    assert width / height == pytest.approx(0.5, abs=0.03)
    cli("link", "--gallery", gallery.folder, "--annotate", tmp_path)
    with Video(str(tmp_path / "v.linked.mp4")) as video:
        assert video.size() == (448, 160)


@pytest.mark.parametrize(
    ("path", "camera", "start"),
    [
        ("door/2027-01-31/09/30.00.mp4", "door", "2027-01-31 09:30:00"),
        ("2027-01-31/09/door/30.05.mp4", "door", "2027-01-31 09:30:05"),
        ("ch01_20270131093000.mp4", "ch01", "2027-01-31 09:30:00"),
        ("NVR_ch2_main_20270131093000_20270131094500.dav", "ch2", "2027-01-31 09:30:00"),
        ("hall/2027-01-31/09.30.00-09.45.00[M].dav", "hall", "2027-01-31 09:30:00"),
        ("X7K/2027-01-31/002/dav/09/09.30.00-09.45.00[M][0@0][0].dav", "2", "2027-01-31 09:30:00"),
        ("yard/2027/01/31/093000.mp4", "yard", "2027-01-31 09:30:00"),
        ("yard/20270131/09-30-07.mkv", "yard", "2027-01-31 09:30:07"),
        ("Back Door_2027-01-31_09-30-00.mp4", "back door", "2027-01-31 09:30:00"),
        ("Camera 3/2027-01-31 at 9.30.00 PM.mov", "3", "2027-01-31 21:30:00"),
        ("VID_20270131_093000.mp4", None, "2027-01-31 09:30:00"),
        ("gate-2027-01-31T10:30:00+01:00.mp4", "gate", "2027-01-31 09:30:00"),
        ("gate/31-01-2027_09-30-00.mp4", "gate", "2027-01-31 09:30:00"),
        ("gate/01.31.2027/0930.00.mp4", "gate", None),
        ("gate/1801387800.mp4", "gate", "2027-01-31 09:30:00"),
        ("gate/2027-01-31/clip0001.mp4", "gate", None),
        ("door/clip.mp4", "door", None),
        ("site/door_20270131_093000.mp4", "door", "2027-01-31 09:30:00"),
        ("20270131_093000_door.mp4", "door", "2027-01-31 09:30:00"),
        ("2027-01-31/door_093000.mp4", "door", "2027-01-31 09:30:00"),
        ("1/20270131_093000.mp4", "1", "2027-01-31 09:30:00"),
        ("door/motion/2027-1-31_09-30-00.mp4", "door", "2027-01-31 09:30:00"),
        ("door/2027-01-31T04:30:00-05:00.mp4", "door", "2027-01-31 09:30:00"),
        ("door/2027-01-31T11:30:00.5+02:00.mp4", "door", "2027-01-31 09:30:00.5"),
        ("door/2027-01-31/09/30/00.mp4", "door", "2027-01-31 09:30:00"),
        ("door/2027-01-31_09-30-00/video.mp4", "door", "2027-01-31 09:30:00"),
        ("door/2027/1/31/0930.mp4", "door", "2027-01-31 09:30:00"),
        ("door/2027013109/30M00S_1801387800.mp4", "door", "2027-01-31 09:30:00"),
        ("door/2027-01-31/clip_000123.mp4", "door", None),
        ("door/2027-01-31_0001.mp4", "door", None),
        ("MOT16-09.mp4", None, None),
    ],
)
def test_camera_and_start_from_the_path(path, camera, start):
    named = naming.read_path(Path("/mnt/recordings", path), Path("/mnt/recordings"), None, UTC)
    assert named == (camera, start and datetime.fromisoformat(f"{start}Z"))


def test_the_path_comes_before_the_tag_and_the_output_says_which(tmp_path, detector, capsys):
    tags = {"creation_time": "2026-05-04T03:02:01Z"}
    for person, name in enumerate(
        ("door/2027-01-31/09/30.00.mp4", "a.mp4", "hall/01-02-2027_09-30-00.mp4")
    ):
        film(tmp_path / "in" / name, abreast([person], 0), 2, tags=tags)
    gallery = Gallery(tmp_path / "g")
    added = gallery.add(tmp_path / "in", video=VideoSettings(detector=detector, zone="Europe/Oslo"))
    (refusal,) = added.skipped.values()
    assert "date_order='dmy' (2027-02-01) or date_order='mdy' (2027-01-02)" in refusal
    said = capsys.readouterr().err
    assert "camera door from its path" in said and "from its tags" in said
    gallery.add(
        tmp_path / "in/hall", video=VideoSettings(detector=detector, zone="UTC", date_order="dmy")
    )
    assert sorted(f"{entry.time:%F %T}" for entry in gallery.entries()) == [
        "2026-05-04 03:02:01",
        "2027-01-31 08:30:00",
        "2027-02-01 09:30:00",
    ]


def test_folders_of_frames_and_mot_sequences_are_videos(tmp_path, detector, crops, cli, capsys):
    walks = abreast([0, 2], 0)
    for folder, rate in (("in/frames", 10), ("in/seq/img1", 5)):
        (tmp_path / folder).mkdir(parents=True)
        for n in range(12):
            draw(walks, n / rate, (448, 160)).save(tmp_path / folder / f"{n + 1}.jpg", quality=95)
    (tmp_path / "in/seq/seqinfo.ini").write_text("[Sequence]\nimDir=img1\nframeRate=5\n")
    shutil.copytree(crops, tmp_path / "in/crops")
    options = tmp_path / "in", "--gallery", tmp_path / "g", "--detector", detector
    done = cli("index", *options)
    assert (done["embedded"], done["tracks"], done["entries"]) == (18, 4, 20)
    assert cli("index", *options)["unchanged"] == 18
    tracks = [entry for entry in Gallery(tmp_path / "g").entries() if entry.track]
    assert {(os.path.basename(t.path), t.end) for t in tracks} == {("frames", 1.1), ("seq", 2.2)}
    cli("link", "--gallery", tmp_path / "g", "--mot", tmp_path, "--annotate", tmp_path)
    assert len((tmp_path / "seq.linked.txt").read_text().splitlines()) == 24

    assert (
        Gallery(tmp_path / "h")
        .add(tmp_path / "in/frames", video=VideoSettings(frames=False))
        .embedded
        == 12
    )
    assert "12 picture(s) look like whole frames" in capsys.readouterr().err


def test_track_files_beside_each_clip_or_in_a_folder(tmp_path, cli):
    for name, people in (("door/a", [0, 1]), ("hall/a", [2, 3, 4])):
        clip(tmp_path / f"in/{name}.mp4", people)
    assert cli("index", tmp_path / "in", "--gallery", tmp_path / "beside")["tracks"] == 5
    for name in ("door", "hall"):
        (tmp_path / "boxes" / name).mkdir(parents=True)
        (tmp_path / f"in/{name}/a.txt").rename(tmp_path / f"boxes/{name}/a.csv")
    film(tmp_path / "in/b.mp4", [], 1)
    film(tmp_path / "in/c.mp4", [], 2)
    track_file(tmp_path / "boxes/c.txt", [], 2)
    done = cli(
        "index", tmp_path / "in", "--gallery", tmp_path / "g", "--tracks", tmp_path / "boxes"
    )
    assert (done["embedded"], done["tracks"]) == (3, 5)
    assert "named like b.mp4" in done["skipped"][str(tmp_path / "in/b.mp4")]
    with pytest.raises(ResightError, match="tracks describes one video, and 4 were given"):
        Gallery(tmp_path / "g").add(
            tmp_path / "in", video=VideoSettings(tracks=tmp_path / "boxes/c.txt")
        )


def test_a_small_cover_picture_in_the_first_stream_is_not_the_video(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        streams = [container.add_stream(codec, 10) for codec in ("mjpeg", "libx264")]
        streams[0].cctx.pix_fmt = "yuvj420p"
        for stream, side in zip(streams, (16, 64)):
            stream.cctx.width = stream.cctx.height = side
        for stream, count in zip(streams, (1, 20)):
            for _ in range(count):
                picture = Image.new("RGB", (stream.cctx.width,) * 2)
                container.mux(stream.encode(av.VideoFrame.from_image(picture)))
            container.mux(stream.encode())
    with Video(str(tmp_path / "a.mkv")) as video:
        assert [frame.width for frame in video] == [64] * 20
