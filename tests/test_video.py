from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import resight
from resight import Gallery, ResightError, VideoSettings
from resight.data.generated import draw_person, make_person
from resight.gallery.knowledge import gather_knowledge
from resight.video import sources
from resight.video.decode import Video
from resight.video.mot import read_mot


def write_video(path, frames, stamps=None, rotation=0, codec="libx264"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10)
        stream.width, stream.height = frames[0].size
        if rotation:
            stream.set_display_rotation(rotation)
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = stamps[number] if stamps else number, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def clip(path, people, length=12):
    """People walking side by side after an empty frame. Returns their MOT file."""
    frames, rows = [], []
    for number in range(1, length + 1):
        frames.append(Image.new("RGB", (100 * len(people), 160), (150, 150, 150)))
        for slot, person in enumerate(people if number > 1 else ()):
            x = 40 + 100 * slot + number
            draw_person(frames[-1], make_person(3, person), x, 20, 0.5, np.sin(number))
            rows.append(f"{number},{slot + 1},{x - 30},16,60,128,1,-1,-1,-1")
    write_video(path, frames)
    path.with_suffix(".txt").write_text("\n".join(rows))
    return path.with_suffix(".txt")


def test_two_clips_link_into_four_people(tmp_path, cli):
    folder = tmp_path / "site"
    for name, people in (("one", [0, 1, 2]), ("two", [0, 2, 3])):
        tracks = clip(tmp_path / f"{name}.mp4", people)
        tracks.write_text(tracks.read_text() + "\n5,9,900,900,10,10,1\n1,1,-20,-20,60,128,1")
        start = ("--start", "2027-01-31T12:00Z") if name == "two" else ()
        options = "--gallery", folder, "--tracks", tracks, "--camera", name, *start
        assert cli("index", tmp_path / f"{name}.mp4", *options)["tracks"] == 3
    assert cli("index", tmp_path / "two.mp4", *options)["unchanged"] == 1
    with pytest.raises(SystemExit, match=r"Only 6 pairs.*--threshold"):
        cli("link", "--gallery", folder)
    outputs = "--csv", tmp_path / "t.csv", "--mot", tmp_path, "--annotate", tmp_path
    people = cli("link", "--gallery", folder, "--threshold", 0.85, *outputs)
    found = [[(t["source"][-7:-4], t["track"]) for t in person["tracks"]] for person in people]
    assert sorted(found) == [
        [("one", 1), ("two", 1)],
        [("one", 2)],
        [("one", 3), ("two", 2)],
        [("two", 3)],
    ]
    assert "2027-01-31T12:00:00.100000+00:00" in (tmp_path / "t.csv").read_text()
    assert (
        len(
            set(read_mot(tmp_path / "two.linked.txt")[:, 1])
            & set(read_mot(tmp_path / "one.linked.txt")[:, 1])
        )
        == 2
    )
    with Video(str(tmp_path / "two.linked.mp4")) as video:
        assert [frame.seconds for frame in video] == pytest.approx(np.arange(12) / 10)

    gallery = Gallery(folder)
    assert len(resight.link(gallery, threshold=-1)) == 3  # those seen together stay apart
    assert gallery.forget("person-1") == 2
    assert gallery.add(tmp_path / "two.mp4", video=VideoSettings(tracks=tracks)).embedded == 0
    assert len(gallery) == 4


def test_tracks_seen_together_set_thresholds(tmp_path):
    gallery = Gallery(tmp_path / "site")
    for name, people in (("a", range(8)), ("b", range(11, 3, -1))):
        settings = VideoSettings("2027-01-31T12:00", clip(tmp_path / f"{name}.mp4", people, 4))
        gallery.add(tmp_path / f"{name}.mp4", camera=name, video=settings)
    joined = [[t.track for t in p.tracks] for p in resight.link(gallery) if len(p.tracks) > 1]
    assert all(pair in joined for pair in ([5, 8], [6, 7], [7, 6], [8, 5]))
    assert len(joined) <= 5  # 56 known pairs can vouch for about one error in these 60 others
    assert len(resight.link(gallery, exclusive=True)) == 16
    assert len(gather_knowledge(gallery.store).together) == 56
    fitted = resight.calibrate(gallery=gallery, rate=0.1)
    assert (fitted.false_match.pairs, fitted.false_non_match) == (56, None)
    assert gallery.calibration == fitted


def test_rotation_and_variable_frame_rate(tmp_path):
    upright = Image.new("RGB", (64, 96))
    upright.paste("white", (0, 0, 32, 16))
    stored = upright.rotate(90, expand=True)
    write_video(tmp_path / "phone.mp4", [stored] * 4, stamps=[0, 1, 7, 30], rotation=-90)
    with Video(str(tmp_path / "phone.mp4")) as video:
        frames = list(video)
    assert [frame.seconds for frame in frames] == pytest.approx([0, 0.1, 0.7, 3])
    assert np.abs(frames[0].pixels - np.asarray(upright, int)).mean() < 3
    assert not video.damage


def test_a_title_that_is_not_utf8(tmp_path):
    """Recorders write their own code page into the file."""
    path = write_video(tmp_path / "a.mp4", [Image.new("RGB", (32, 32))] * 3)
    path.write_bytes(path.read_bytes().replace(b"Lavf", "门口".encode("gbk")))
    with Video(str(path)) as video:
        assert len(list(video)) == 3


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


def test_tracking_skips_frames_and_resumes_without_detecting_again(tmp_path, embedder, monkeypatch):
    clip(tmp_path / "v.mp4", [0, 1], length=20)
    calls = []

    def detector(pixels, confidence):
        calls.append(1)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return np.array([[20, 16, 80, 144, 0.9], [120, 16, 180, 144, 0.8]], np.float32)

    monkeypatch.setattr(sources, "load_detector", lambda *_: detector)
    gallery = Gallery(tmp_path / "g", embedder)
    with pytest.raises(KeyboardInterrupt):
        gallery.add(tmp_path / "v.mp4")
    assert gallery.add(tmp_path / "v.mp4").tracks == 2
    assert len(calls) == 10 + 1
    assert [entry.end for entry in gallery.entries()] == pytest.approx([1.8, 1.8])
    assert not list(gallery.store.folder.glob(".detections*"))


def test_detector_from_a_folder(tmp_path, crops, embedder, cli):
    """The default detector's architecture, with random weights that call everything a person."""
    import torch
    from transformers import DFineConfig, DFineForObjectDetection, RTDetrImageProcessor

    torch.manual_seed(0)
    config = DFineConfig(
        id2label={0: "person"}, num_queries=5, decoder_layers=2, initializer_bias_prior_prob=0.99
    )
    DFineForObjectDetection(config).save_pretrained(tmp_path / "detector")
    RTDetrImageProcessor(size={"height": 96, "width": 96}).save_pretrained(tmp_path / "detector")
    photograph = next(crops.rglob("*.jpg"))
    boxes = resight.detect_people(photograph, str(tmp_path / "detector"))
    Gallery(tmp_path / "g", embedder).add(crops)
    results = cli(
        "search",
        photograph,
        "--gallery",
        tmp_path / "g",
        "--detect",
        "--detector",
        tmp_path / "detector",
    )
    assert [tuple(result["box"]) for result in results] == boxes
    assert boxes
    with pytest.raises(ResightError, match="Cannot load the detector"):
        resight.detect_people(photograph, str(crops))


@pytest.mark.parametrize(
    "text",
    [
        "1,7,10.5,20,30,40,1,-1,-1,-1\n2,7,11,20,30,40,1,-1,-1,-1\n2,8,1,1,5,5,0,-1,-1,-1",
        "\ufeffGate, Monday\r\nFrame;ID;X;Y;W;H\r\n1;7;10,5;20;30;40\r\n;;;;;\r\n2;7;11;20;30;40\r\n",
        "2 7 11 20 30 40\n1.0  7.0  10.5 20 30 40\n",
        '"1"\t"7"\t"10.5"\t20\t30\t40\n\n2\t7\t11\t20\t30\t40',
    ],
)
def test_mot_files_as_people_save_them(tmp_path, text):
    (tmp_path / "t.txt").write_bytes(text.encode())
    assert read_mot(tmp_path / "t.txt").tolist() == [
        [1, 7, 10.5, 20, 40.5, 60],
        [2, 7, 11, 20, 41, 60],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,-1,1,1,5,5", "bare detections"),
        ("0,1,1,1,5,5", "from 1"),
        ("1,1,1,1,5,5\n2,1,1,x,5,5", "line 2"),
        ("1,1,1,1,5,5\n1,1,2,2,5,5", "two boxes"),
        ("frame,id,x1,y1,x2,y2\n1,1,1,1,5,5", "columns must be"),
    ],
)
def test_bad_mot_files_name_the_cause(tmp_path, text, cause):
    (tmp_path / "t.txt").write_text(text)
    with pytest.raises(ResightError, match=cause):
        read_mot(tmp_path / "t.txt")
