"""`watch`, on cameras that the tests serve. Each test waits for events, and times nothing."""

import functools
import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import pytest
from cameras import Camera
from fastapi.testclient import TestClient
from PIL import Image
from scenes import Walk, film

import resight
from resight import Gallery, ResightError
from resight.cli.main import main
from resight.live import camera, stream
from resight.live.spotting import Spotter
from resight.video.decoder import DecodedFrame
from resight.web.app import create_app

TWO = [Walk(0, 0.5, 900, 20, 3), Walk(1, 0.5, 900, 200, 3)]


@pytest.fixture
def watching(tmp_path, detector):
    return lambda cameras, **more: closing(
        resight.watch(cameras, tmp_path / "site", detector=detector, seconds=60, **more)
    )


def until(events, *kinds):
    """The next events of these kinds, in any order."""
    missing, found = list(kinds), []
    for event in events:
        if event.event in missing:
            missing.remove(event.event)
            found.append(event)
        if not missing:
            return found
    raise AssertionError(f"{missing} never came")


def test_a_file_is_played_and_its_people_come_go_and_return(
    tmp_path, detector, monkeypatch, capsys
):
    monkeypatch.setattr(camera, "PAUSE", 1.0)
    poster = Walk(7, 0, 99, 370)
    video = film(tmp_path / "v.mp4", [poster, Walk(0, 1, 7, 20, 30), Walk(0, 10, 14, 200, -30)], 14)
    with Camera([]) as hook:
        main(
            f"watch door={video} --gallery {tmp_path / 'site'} --detector {detector} "
            f"--webhook {hook.address('in', 'me:s%40cret@')}".split()
        )
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    kinds = [event["event"] for event in events if event["event"] != "skipping"]
    assert kinds[:4] == ["connected", "arrived", "left", "recognised"]
    assert kinds[-2:] == ["left", "ended"] and kinds.count("arrived") == 1
    (person,) = Gallery(tmp_path / "site").people()
    assert {event["person"] for event in events if "person" in event} == {person.id}
    assert [json.loads(body) for _, body in hook.posts] == events
    assert hook.posts[0][0] == "Basic bWU6c0BjcmV0"


@pytest.mark.parametrize(
    ("kind", "fault"), [("ts", "off"), ("mjpeg", "stalled"), ("mjpeg", "garbage")]
)
def test_a_lost_camera_is_picked_up_again(watching, monkeypatch, kind, fault):
    monkeypatch.setattr(stream, "SILENCE", 2.0)
    with Camera(TWO) as door, Camera([]) as hall, watching({"door": door.address(kind), "hall": hall.address()}) as events:  # fmt: skip
        ids = {event.person for event in until(events, "arrived", "arrived")}
        door.mode, hall.walks = fault, [Walk(3, 0, 900, 50, 3)]
        lost, meanwhile, *_ = sorted(until(events, "lost", "arrived", "left", "left"), key=lambda e: ["lost", "arrived", "left"].index(e.event))  # fmt: skip
        assert (lost.camera, meanwhile.camera) == ("door", "hall")
        door.mode = "sound"
        assert {e.person for e in until(events, "back", "recognised", "recognised")} == {None, *ids}


def test_a_camera_that_changes_size_while_the_page_is_used(watching, tmp_path):
    with Camera(TWO[:1]) as door, watching({"door": door.address()}) as events:
        (first,) = until(events, "arrived")
        client = TestClient(create_app(Gallery(tmp_path / "site")), base_url="http://localhost")
        assert client.get("/api/gallery").json()["entries"] == 1
        Gallery(tmp_path / "site").name_person(first.person, "Ada")
        door.size, door.walks = (640, 200), [*TWO[:1], Walk(2, 0, 900, 400, 3)]
        until(events, "arrived")
        door.walks = []
        assert {event.name for event in until(events, "left", "left")} == {"Ada", None}
    assert len(Gallery(tmp_path / "site").people()) == 2


def test_a_frame_with_an_odd_colour_space_is_read():
    decoded = av.VideoFrame.from_image(Image.new("RGB", (64, 48), "grey")).reformat(
        format="yuv420p"
    )
    decoded.colorspace = 77
    assert abs(DecodedFrame(decoded, 1, 0, 0, 1).pixels.mean() - 128) < 3


def test_hls(watching, tmp_path):
    film(tmp_path / "hls/door.m3u8", TWO, 6, format="hls", g=10)

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = functools.partial(Quiet, directory=tmp_path / "hls")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with watching({"door": f"http://127.0.0.1:{server.server_port}/door.m3u8"}) as events:
            assert len({event.person for event in until(events, "arrived", "arrived")}) == 2
        server.shutdown()


def test_under_load_it_skips_frames_and_says_so(watching, monkeypatch):
    monkeypatch.setattr(camera, "SKIPPING_EVERY", 3.0)
    numbers, update = [], Spotter.update

    def slowly(self, frame):
        numbers.append(frame.number)
        time.sleep(0.8)
        return update(self, frame)

    monkeypatch.setattr(Spotter, "update", slowly)
    with Camera(TWO) as door, watching({"door": door.address()}) as events:
        assert until(events, "skipping")[0].frames > 3
    assert numbers[-1] > 2 * len(numbers)


def test_a_reader_that_is_late_stops_decoding_until_it_has_caught_up(tmp_path):
    video = film(tmp_path / "v.mp4", TWO, 4, g=5)
    played = stream.Stream(str(video), 10, threading.Event())
    frames = played.frames()
    next(frames)
    time.sleep(2.5)
    assert len(list(frames)) <= 25 and played.skipped >= 14


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signals_keep_the_open_tracks_and_no_password_is_kept(tmp_path, detector, sent):
    with Camera(TWO) as door, Camera([]) as dead:
        dead.mode = "off"
        cameras = (
            f"door={door.address(user='me:hunter2@')}",
            f"dead={dead.address('a?key=hunter2')}",
        )
        command = [sys.executable, "-m", "resight", "watch", *cameras, "--detector", detector]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([*command, "--gallery", tmp_path / "site", "--seconds", "60"], **pipes) as process:  # fmt: skip
            said = ""
            while said.count('"arrived"') < 2:
                said += (line := process.stdout.readline())
                assert line, process.stderr.read()
            time.sleep(4)
            process.send_signal(sent)
            said += "".join(process.communicate())
    tracks = Gallery(tmp_path / "site").entries()
    assert len(tracks) == 2 and '"lost"' in said and "Traceback" not in said
    if sent != signal.SIGKILL:
        assert process.returncode == 0 and min(track.end - track.start for track in tracks) > 2
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert "hunter2" not in said and b"hunter2" not in stored


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("rtsp://me:hunter2@127.0.0.1:1/a?b=c --gallery g", "has no name"),
        ("a=rtps://me:hunter2@127.0.0.1:1 --gallery g", "Camera a is neither"),
        ("a=rtsp://me:hunter2@127.0.0.1:1", "--gallery"),
        ("--gallery g --fps rtsp://me:hunter2@127.0.0.1:1", "address"),
        ("--gallery g --door=rtsp://me:hunter2@127.0.0.1:1", "door"),
        ("a=0 --gallery g --webhook me:hunter2@127.0.0.1:1", "not an http"),
        ("cam1=0 c1=1 --gallery g", "one name"),
        ("a=rtsp://${NOT_SET}@127.0.0.1:1 --gallery g", "NOT_SET is not set"),
    ],
)
def test_mistakes_show_no_password(tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stopped:
        main(["watch", *words.split()])
    said = f"{stopped.value} {''.join(capsys.readouterr())}"
    assert cause in said and "hunter2" not in said
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_no_video_is_an_error(watching, tmp_path):
    (tmp_path / "v.mp4").write_text("junk")
    with (
        watching({"door": tmp_path / "v.mp4"}) as events,
        pytest.raises(ResightError, match="None of"),
    ):
        list(events)
