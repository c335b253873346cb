import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image

import resight
from resight import ResightError
from resight.data.pictures import resized
from resight.inference.engines import torch_engine
from resight.inference.model_graphs import build_graph, with_int8
from resight.inference.sessions import open_session
from resight.spec.named import NAMED


@pytest.fixture(scope="module")
def paths(people):
    return sorted(people.glob("bounding_box_test/*"))[:14]


def test_one_vector_in_every_form_and_company(paths):
    embedder = resight.load()
    together = embedder.embed(paths * 3)
    assert (together.dtype, together.shape, embedder.precision) == (np.float32, (42, 512), "int8")
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-6)
    image = Image.open(paths[5])
    for form in (paths[5], [str(paths[5])], image, np.asarray(image), paths[5].read_bytes()):
        np.testing.assert_allclose(embedder.embed(form)[0], together[5], atol=1e-6)
    assert embedder.embed([]).shape == (0, 512)


@pytest.mark.parametrize(("name", "layers"), [("general", 72), ("compact", 20)])
def test_int8_agrees_with_float_and_cannot_saturate(paths, name, layers):
    exact = resight.load(name, precision="float32", runtime="torch").embed(paths)
    assert np.vecdot(resight.load(name).embed(paths), exact).min() > 0.99
    graph = build_graph(resight.read_model(name), int8=True)
    largest = [
        np.abs(v).max() for v in graph.constants.values() if v.dtype == np.int8 and v.ndim > 1
    ]
    assert len(largest) == layers
    assert 2 * 255 * int(max(largest)) < 2**15
    assert NAMED[name].file.stat().st_size < 23.5e6


def test_the_gpus_fused_half_precision_network_on_a_cpu(tmp_path, people, paths, tiny):
    model = resight.train(tiny("sr-resnet50", epochs=3), people, tmp_path)
    pixels = np.stack([resized(path, model.spec.input.size) for path in paths[:2]])
    half, full = (torch_engine(model, None, "cpu", half)(pixels) for half in (True, False))
    assert np.vecdot(half, full).min() > 0.999


def test_boxes_in_a_frame(embedder, paths):
    frame = np.hstack([Image.open(path) for path in paths[:2]])
    boxes = [(0, 0, 64, 128), (500, 0, 600, 90), (64, -20, 150, 140)]
    found = embedder.embed_boxes(frame[:, :, ::-1], boxes, "bgr")
    np.testing.assert_allclose(found[[0, 2]], embedder.embed(paths[:2]), atol=1e-6)
    assert not found[1].any()
    assert embedder.embed_boxes(frame, [], "rgb").shape == (0, embedder.dimensions)


def test_stream_reads_only_a_little_ahead(embedder, paths):
    endless = iter(range(10**9))
    batches = embedder.stream(paths[number % 14] for number in endless)
    assert len(next(batches))
    assert next(endless) < 5000


def test_mirroring_makes_a_picture_equal_its_mirror(embedder, paths):
    pixels = resized(paths[0], embedder.model.spec.input.size)
    np.testing.assert_allclose(*embedder.embed([pixels, pixels[:, ::-1]], flip=True), atol=1e-6)


def test_embed_command(tmp_path, crops, small_model, embedder, cli):
    (crops / "empty.jpg").touch()
    done = cli("embed", crops, "--out", tmp_path / "v.npz", "--model", small_model)
    assert list(done["skipped"]) == [str(crops / "empty.jpg")]
    with np.load(tmp_path / "v.npz") as saved:
        assert len(saved["paths"]) == 16
        np.testing.assert_allclose(saved["embeddings"], embedder.embed(saved["paths"]), atol=1e-6)
    with pytest.raises(ResightError, match=r"empty\.jpg"):
        embedder.embed([crops / "empty.jpg"])


@pytest.mark.parametrize("runtime", ["auto", "torch"])
def test_damaged_models_are_named(tmp_path, small_model, paths, runtime):
    renamed = shutil.copy(small_model / "model.safetensors", tmp_path / "anything.bin")
    model = resight.read_model(renamed)
    del model.weights["backbone.layer2.0.bn1.bias"]
    with pytest.raises(ResightError, match=r"backbone\.layer2\.0\.bn1\.bias"):
        resight.load(model.save(tmp_path / "lacking"), runtime=runtime).embed(paths[0])
    renamed.write_bytes(renamed.read_bytes()[:-100])
    for path in (renamed, tmp_path / "missing"):
        with pytest.raises(ResightError, match=path.name):
            resight.load(path)


@pytest.mark.parametrize(
    ("name", "changes", "form"),
    [
        ("bcdnet", {}, "unit"),
        ("quick", {"model.backbone": "mobilenetv3_large_100"}, "unit"),
        ("general", {"model.backbone": "test_vit", "blend": 0.5}, "unit"),
        ("sr-resnet50", {"model.attention.stages": (2,)}, "normalised"),
        (
            "sr-resnet50",
            {
                "model.attention.stages": (2,),
                "model.attention.sr.order": "bcr",
                "model.attention.sr.weights": "scalar",
                "model.attention.placement": "parallel",
            },
            "bytes",
        ),
        *(
            ("resnet50", {"model.attention.block": block, "model.attention.stages": (3,)}, "unit")
            for block in ("cbam", "epsa", "gam", "sk")
        ),
    ],
)
def test_exports_equal_the_native_model(tmp_path, people, paths, tiny, name, changes, form):
    model = resight.train(tiny(name, **changes), people, tmp_path)
    resight.export(model, tmp_path / "m.onnx", input=form)
    session = open_session((tmp_path / "m.onnx").read_bytes())
    pixels = np.stack([resized(path, (96, 32)) for path in paths])
    scaled = (
        pixels / 255
        if form == "unit"
        else (pixels / 255 - model.spec.input.mean) / model.spec.input.std
    )
    inputs = pixels if form == "bytes" else scaled.transpose(0, 3, 1, 2).astype("f4")
    native = resight.load(model, runtime="torch").embed(paths)
    for size in (1, 2, 14):
        (found,) = session.run(None, {"images": inputs[:size]})
        np.testing.assert_allclose(found, native[:size], atol=1e-4)
    assert session.get_modelmeta().custom_metadata_map["input_form"] == form
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    if form == "normalised":  # only the neck's BatchNorm and the gating are left
        kinds = Counter(node.op_type for node in build_graph(model).nodes)
        assert (kinds["BatchNormalization"], kinds["Mul"], kinds["Softmax"]) == (1, 1, 0)
    if name == "quick":  # only a MobileNet's last blocks are rounded
        graph = build_graph(with_int8(model, pixels), int8=True)
        convolutions = [node for node in graph.nodes if node.op_type == "Conv"]
        rounded = [node.input[0].endswith(".dq") for node in convolutions]
        assert not any(rounded[:40]) and rounded[-1]
    if name == "bcdnet":
        done = resight.export(model, tmp_path / "q.onnx", int8=True, data=people)
        assert 0.98 < done.mean_cosine < 1
        assert (tmp_path / "q.onnx").stat().st_size < (tmp_path / "m.onnx").stat().st_size / 2


def test_export_refuses_what_it_cannot_vouch_for(tmp_path, small_model):
    with pytest.raises(ResightError, match="--data"):
        resight.export(small_model, tmp_path / "m.onnx", int8=True)
    model = resight.read_model()
    narrow = {name: (low / 30, high / 30) for name, (low, high) in model.ranges.items()}
    with pytest.raises(ResightError, match="nothing was written"):
        resight.export(replace(model, ranges=narrow), tmp_path / "m.onnx", int8=True)
    assert not list(tmp_path.iterdir())
