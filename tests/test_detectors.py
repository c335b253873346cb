"""Getting a detector, and reading each kind of ONNX file."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from scenes import Nodes, abreast, draw, film

import resight
from resight import Gallery, ResightError
from resight.cli.main import main
from resight.gallery import recipes
from resight.video import boxes, detect
from resight.video.detectors import detr

PICTURE = Image.new("RGB", (128, 64), (200, 100, 0))
BOX, CAR = [32, 8, 56, 56], [70, 10, 120, 40]


@pytest.fixture
def named(detector, tmp_path, monkeypatch):
    """The default detector's name stands for the test's file, and the cache is empty."""
    content = detector.read_bytes()
    download = replace(
        detect.NAMED["yolox-nano"], size=len(content), checksum=hashlib.sha256(content).hexdigest()
    )
    monkeypatch.setitem(detect.NAMED, "yolox-nano", download)
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    detect._load.cache_clear()
    recipes._file_digest.cache_clear()
    yield download
    recipes._file_digest.cache_clear()
    detect._load.cache_clear()


@pytest.fixture
def mirror(detector, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(detector.stat().st_size))
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.asked = detector.read_bytes(), []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("RESIGHT_MIRROR", f"http://127.0.0.1:{server.server_port}/models/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_the_default_is_fetched_once_and_recorded(named, mirror, detector, tmp_path, cli):
    for person in (0, 2):
        film(tmp_path / f"in/{person}.mp4", abreast([person]), 2)
    assert cli("index", tmp_path / "in", "--gallery", tmp_path / "g")["tracks"] == 2
    assert cli("info", tmp_path / "g")["detectors"] == ["yolox-nano"]
    detect._load.cache_clear()
    assert len(resight.detect_people(draw(abreast([0, 1], 0), 0, (448, 160)))) == 2
    assert mirror.asked == ["/models/yolox_nano.onnx"]
    # A file with its checksum is the same detector, so nothing is tracked again.
    assert (
        cli("index", tmp_path / "in", "--gallery", tmp_path / "g", "--detector", detector)[
            "unchanged"
        ]
        == 2
    )


@pytest.mark.parametrize(
    ("spoil", "cause"), [(lambda b: b[::-1], "checksum"), (lambda b: b[:999], "ended after 999")]
)
def test_a_bad_download_is_never_kept(named, mirror, spoil, cause):
    whole, mirror.content = mirror.content, spoil(mirror.content)
    with pytest.raises(ResightError, match=f"{cause}.*github.com.*put it at {named.home}"):
        detect.load_detector("yolox-nano")
    assert not list(named.home.parent.iterdir())
    mirror.content = whole
    assert detect.load_detector("yolox-nano").name == "yolox-nano"


def test_the_makers_file_needs_no_download(named, detector, tmp_path, cli):
    film(tmp_path / "v.mp4", abreast([0]), 2)
    assert (
        cli("index", tmp_path / "v.mp4", "--gallery", tmp_path / "g", "--detector", detector)[
            "tracks"
        ]
        == 1
    )
    assert cli("info", tmp_path / "g")["detectors"] == ["yolox-nano"]


def test_a_folder_as_the_mirror(named, detector, tmp_path, monkeypatch):
    (tmp_path / "yolox_nano.onnx").write_bytes(detector.read_bytes())
    monkeypatch.setenv("RESIGHT_MIRROR", str(tmp_path))
    assert detect.load_detector().name == "yolox-nano"


def test_with_neither_file_nor_hub_it_says_what_to_fetch(tmp_path):
    for person in (0, 2):
        film(tmp_path / f"in/{person}.mp4", abreast([person]), 1)
    offline = {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path),
        "RESIGHT_CACHE": str(tmp_path / "c"),
    }
    command = [
        sys.executable,
        "-m",
        "resight",
        "index",
        tmp_path / "in",
        "--gallery",
        tmp_path / "g",
    ]
    done = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert f"yolox_nano.onnx on any machine, and put it at {tmp_path}/c/models" in done.stderr


def test_the_hubs_detr_stands_in_and_agrees_with_transformers(tmp_path, python):
    try:
        weights = detr._weights_file()
    except ResightError:
        pytest.skip("needs the Hugging Face hub")
    picture = Image.new("RGB", (448, 256), "grey")
    portrait = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).resize((170, 200))
    picture.paste(portrait, (20, 56))
    picture.paste(portrait, (250, 30))
    picture.save(tmp_path / "p.png")
    script = "import resight, sys; print(resight.detect_people('p.png', confidence=0.5)); assert 'torch' not in sys.modules"
    done = python("-c", script, cwd=tmp_path)
    assert "Cannot fetch yolox_nano.onnx" in done.stderr and f"Using {detr.NAME}" in done.stderr

    import torch
    from transformers import DetrForObjectDetection, DetrImageProcessor

    pixels = np.asarray(picture.resize((672, 384), Image.Resampling.BILINEAR))
    network = DetrForObjectDetection.from_pretrained(detr.NAME, revision=weights.parent.name)
    batch = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        out = network(torch.tensor(batch).permute(2, 0, 1)[None].float())
    sure = out.pred_boxes[0, out.logits[0].softmax(-1)[:, 1] > 0.8].numpy()
    expected = boxes.from_centres(sure[:, :2], sure[:, 2:]) * (448, 256, 448, 256)
    found = np.array(eval(done.stdout))
    assert len(expected) >= 2
    assert boxes.overlap(expected[:, None], found).max(axis=1).min() > 0.85

    network.half().save_pretrained(tmp_path / "own")  # as fine-tuned ones often are
    DetrImageProcessor(size={"height": 384, "width": 672}).save_pretrained(tmp_path / "own")
    from_folder = np.array(resight.detect_people(picture, tmp_path / "own"))
    assert boxes.overlap(expected[:, None], from_folder).max(axis=1).min() > 0.85


def centred(box):
    return [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2, box[2] - box[0], box[3] - box[1]]


def padded(rows, count):
    return np.pad(np.array(rows, np.float32), ((0, count - len(rows)), (0, 0)))[None]


def shares(box):
    """Of a picture that is stretched to fill the input."""
    return np.divide(centred(box), (128, 64, 128, 64))


CELLS = 16 * 16 + 8 * 8 + 4 * 4
LAYOUTS = {
    "yolov5": {
        "output0": padded([[*centred(BOX), 0.9, 0.9, 0], [*centred(CAR), 0.9, 0, 0.9]], 3 * CELLS)
    },
    "yolov8": {
        "output0": padded([[*centred(BOX), 0.9, 0, 0], [*centred(CAR), 0, 0.9, 0]], CELLS).mT
    },
    "yolo26": {"output0": padded([[*BOX, 0.9, 0], [*CAR, 0.9, 2]], 300)},
    "ultralytics rt-detr": {
        "output0": padded([[*shares(BOX), 0.9, 0, 0], [*shares(CAR), 0, 0.9, 0]], 300)
    },
    "transformers": {
        "logits": padded([[3, -9], [-9, 3]], 2),
        "pred_boxes": padded([shares(BOX), shares(CAR)], 2),
    },
    "d-fine": {
        "labels": np.array([[0, 2]]),
        "boxes": padded(
            [np.divide(BOX, (128, 64, 128, 64)), np.divide(CAR, (128, 64, 128, 64))], 2
        ),
        "scores": np.array([[0.9, 0.9]], np.float32),
    },
}


def write_layout(path, outputs, tags=None):
    """It gives its boxes only if the corner of its input is PICTURE's colour as RGB from 0 to 1."""
    op, inputs = Nodes(), {"images": [1, 3, 128, 128]}
    corner = op("Slice", "images", np.array([0, 0]), np.array([1, 1]), np.array([2, 3]))
    error = op(
        "ReduceMax",
        op(
            "Abs",
            op("Sub", op("Reshape", corner, np.array([3])), np.array([200, 100, 0], "f") / 255),
        ),
    )
    right = op("Cast", op("Less", error, 0.02), to=1)
    for name, value in outputs.items():
        if name == "labels":
            op("Identity", value, out=name)
        elif name == "boxes":
            inputs["orig_target_sizes"] = [1, 2]
            op(
                "Mul",
                value,
                op("Cast", op("Tile", "orig_target_sizes", np.array([1, 2])), to=1),
                out=name,
            )
        else:
            op("Mul", np.ascontiguousarray(value), right, out=name)
    return op.save(path, inputs, list(outputs), tags)


def on_the_whole(path):
    from resight.video.frame import PictureFrame
    from resight.video.scanning import look_at_whole

    return look_at_whole(detect.load_detector(path), PictureFrame(PICTURE))[:, :4].round(2).tolist()


@pytest.mark.parametrize("kind", LAYOUTS)
def test_each_layout_gives_the_person_and_not_the_car(tmp_path, kind):
    assert on_the_whole(write_layout(tmp_path / "d.onnx", LAYOUTS[kind])) == [BOX]


def test_the_files_own_class_names_count(tmp_path):
    tags = {"names": "{0: 'trolley', 1: 'Person', 2: 'dog'}"}
    assert on_the_whole(write_layout(tmp_path / "d.onnx", LAYOUTS["yolov8"], tags)) == [CAR]
    with pytest.raises(ResightError, match="no class called person"):
        on_the_whole(write_layout(tmp_path / "e.onnx", LAYOUTS["yolov8"], {"names": "{0: 'cat'}"}))


def test_a_file_that_is_no_detector_is_named(tmp_path):
    (tmp_path / "junk.onnx").write_text("junk")
    write_layout(tmp_path / "classifier.onnx", {"output": np.ones((1, 1000), "f")})
    for name in ("junk.onnx", "classifier.onnx", "missing.onnx"):
        with pytest.raises(ResightError, match=name):
            resight.detect_people(PICTURE, tmp_path / name)


def test_a_transformers_detector_from_a_folder(tmp_path, crops, embedder, cli):
    """D-FINE's architecture, with random weights that call everything a person."""
    import torch
    from transformers import DFineConfig, DFineForObjectDetection, RTDetrImageProcessor

    torch.manual_seed(0)
    config = DFineConfig(
        id2label={0: "person"}, num_queries=5, decoder_layers=2, initializer_bias_prior_prob=0.99
    )
    DFineForObjectDetection(config).save_pretrained(tmp_path / "detector")
    RTDetrImageProcessor(size={"height": 96, "width": 96}).save_pretrained(tmp_path / "detector")
    photograph = next(crops.rglob("*.jpg"))
    found = resight.detect_people(photograph, str(tmp_path / "detector"))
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
    assert [tuple(result["box"]) for result in results] == found
    assert found
    with pytest.raises(ResightError, match="Cannot load the detector"):
        resight.detect_people(photograph, str(crops))


def test_a_frame_is_searched_with_the_gallerys_detector(tmp_path, detector, cli, capsys):
    own = shutil.copy(detector, tmp_path / "own.onnx")
    video, site = film(tmp_path / "a.mp4", abreast([0, 1]), 2), tmp_path / "site"
    cli("index", video, "--gallery", site, "--detector", own)
    draw(abreast([0, 1]), 1, (448, 160)).save(frame := tmp_path / "frame.png")
    assert len(cli("search", frame, "--gallery", site, "--detect")) == 2
    main(["search", str(frame), "--gallery", str(site)])
    assert "whole frame. To search for someone in it, give --detect" in capsys.readouterr().err
    assert cli("info", "--gallery", site)["entries"] == 2
    own.unlink()
    assert resight.Gallery(site).detector is None
