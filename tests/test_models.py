"""Named, converted and joined models, and model files that are not what they seem."""

import hashlib
import os
import shutil
from dataclasses import replace
from pathlib import Path

import graphs
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image

import resight
from resight import Gallery, ResightError
from resight.base.downloads import Download
from resight.inference.sessions import open_session
from resight.spec import named

IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]


@pytest.fixture(scope="module")
def paths(people):
    return sorted(people.glob("bounding_box_test/*"))[:5]


def planes(paths, size=(32, 64), method=Image.Resampling.BILINEAR):
    return np.stack([Image.open(path).resize(size, method) for path in paths]).transpose(0, 3, 1, 2)


@pytest.mark.parametrize(
    ("shape", "kind", "options", "fed"),
    [
        (("n", 3, 64, 32), "FLOAT", "--input rgb-imagenet", lambda x: (x / 255 - IMAGENET[0]) / IMAGENET[1]),
        ((1, 3, 64, 32), "FLOAT", "--input bgr-255", lambda x: x[:, ::-1]),
        ((3, 3, 64, 32), "FLOAT", "--input rgb-1 --mean 0.5 0.5 0.5", lambda x: x / 255 - 0.5),
        (("n", 3, "h", "w"), "FLOAT", "--input bgr-1 --size 64 32", lambda x: x[:, ::-1]),
        (("n", 64, 32, 3), "UINT8", "--input rgb-255", lambda x: x),
    ],
)  # fmt: skip
def test_a_graph_is_fed_by_its_contract(tmp_path, cli, paths, shape, kind, options, fed):
    file = graphs.write_onnx(tmp_path / "theirs.onnx", shape, getattr(TensorProto, kind))
    done = cli("convert", file, "--out", tmp_path / "m", *options.split())
    file.unlink()
    assert done["dimensions"] == 24
    found = resight.load(tmp_path / "m").embed(paths)
    np.testing.assert_allclose(found, graphs.expected(fed(planes(paths))), atol=1e-4)


def test_a_contract_is_never_guessed(tmp_path):
    file, out = graphs.write_onnx(tmp_path / "theirs.onnx", ("n", 3, "h", 32)), tmp_path / "m"
    for options, cause in (
        ({}, "does not say what it is fed"),
        ({"mean": (1, 2, 3), "size": (64, 32)}, "does not say what it is fed"),
        ({"input": "rgb-1"}, "takes any size"),
        ({"input": "rgb-1", "size": (64, 48)}, "width of 32, not 48"),
    ):
        with pytest.raises(ResightError, match=cause):
            resight.convert(file, out, **options)
    with pytest.raises(ResightError, match=r"resight convert .*theirs\.onnx"):
        resight.load(file)
    with pytest.raises(ResightError, match="left alone"):
        resight.convert(file, file, input="rgb-1", size=(64, 32))
    assert not out.exists()
    first, mended = (resight.convert(file, out, input=i, size=(64, 32)) for i in ("rgb-1", "bgr-1"))
    assert first.fingerprint != mended.fingerprint == resight.read_model(out).fingerprint
    replace(mended, calibration={"rate": 0.01}).save(out)
    again = resight.convert(file, out, input="bgr-1", size=(64, 32), terms="Ours.")
    assert (again.calibration, again.terms) == ({"rate": 0.01}, ("Ours.",))


@pytest.mark.parametrize("name", ["junk.onnx", "junk.xml", "junk.pth"])
def test_junk_to_convert_is_named(tmp_path, name):
    for file in (name, "junk.bin"):
        (tmp_path / file).write_bytes(b"\x80junk" * 20)
    with pytest.raises(ResightError, match=name):
        resight.convert(tmp_path / name, tmp_path / "m", size=(64, 32))


@pytest.fixture
def intel(tmp_path, monkeypatch):
    """intel-0277 stands for a small graph in the mirror."""
    xml = graphs.write_openvino(Path(os.environ["RESIGHT_MIRROR"], "stand-in.xml"))
    downloads = tuple(
        Download(f"https://makers.invalid/{file.name}", len(content), hashlib.sha384(content).hexdigest(), "sha384")
        for file in (xml, xml.with_suffix(".bin"))
        for content in [file.read_bytes()]
    )  # fmt: skip
    own = replace(named.NAMED["intel-0277"], downloads=downloads, dimensions=24)
    monkeypatch.setitem(named.NAMED, "intel-0277", own)
    monkeypatch.setattr(
        named, "_INTEL_CONTRACT", replace(named._INTEL_CONTRACT, height=64, width=32)
    )
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    return xml


def test_a_named_model_is_fetched_and_known_by_its_checksum(intel, tmp_path, paths, cli):
    embedder = resight.load("Intel-0277", precision="float32")
    truth = graphs.expected(planes(paths)[:, ::-1])
    np.testing.assert_allclose(embedder.embed(paths), truth, atol=1e-4)
    assert np.vecdot(resight.load("intel-0277").embed(paths * 9)[:5], truth).min() > 0.999
    for suffix in (".xml", ".bin"):
        shutil.copy(intel.with_suffix(suffix), tmp_path / f"renamed{suffix}")
    converted = resight.convert(tmp_path / "renamed.xml", tmp_path / "m")
    for same in (tmp_path / "renamed.xml", tmp_path / "renamed.bin", converted):
        assert resight.read_model(same).fingerprint == embedder.model.fingerprint
    listed = {each["name"]: each for each in cli("models")}
    assert [name for name in listed if listed[name]["at_hand"]] == [
        "general",
        "compact",
        "bcdnet",
        "intel-0277",
    ]
    assert "Apache" in listed["intel-0288"]["terms"] and "Research" in listed["general"]["terms"]
    with pytest.raises(
        ResightError, match=r"Cannot fetch .*0288\.xml from RESIGHT_MIRROR.*put it at"
    ):
        resight.load("intel-0288")


def test_openvino_reports_to_nobody(tmp_path, python):
    script = f"""
import sys, resight
resight.convert({str(graphs.write_openvino(tmp_path / "g.xml"))!r}, {str(tmp_path / "m")!r}, input="bgr-255")
assert "openvino" in sys.modules and "openvino_telemetry" not in sys.modules
"""
    python("-c", script)


def test_a_joined_score_is_a_weighted_mean(intel, small_model, paths):
    parts = [
        resight.load(each, precision="float32").embed(paths) for each in (small_model, "intel-0277")
    ]
    joined = resight.load(f"{small_model}+intel-0277", precision="float32")
    found = joined.embed(paths)
    expected = 0.36 * parts[0] @ parts[0].T + 0.64 * parts[1] @ parts[1].T
    np.testing.assert_allclose(found @ found.T, expected, atol=1e-5)
    assert any("Apache" in term for term in joined.model.terms)
    with pytest.raises(ResightError, match="no model at intel-0299"):
        resight.load("general+intel-0299")


def test_a_file_of_ones_own_comes_before_a_name(tmp_path, small_model, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("compact", "a+b"):
        shutil.copytree(small_model, name)
        assert resight.read_model(name).fingerprint == resight.read_model(small_model).fingerprint
    Path("general").mkdir()
    assert resight.read_model("general").dimensions == 512
    Path("general/settings.json").touch()
    with pytest.raises(ResightError, match="not finished"):
        resight.read_model("general")


@pytest.mark.parametrize("kind", ["named", "joined"])
def test_any_model_does_a_sites_jobs(intel, small_model, tmp_path, cli, kind):
    model = "intel-0277" if kind == "named" else f"{small_model}+intel-0277"
    data, site = resight.generate(tmp_path / "set", 60, cameras=2, shots=4, seed=3), tmp_path / "g"
    done = cli(
        "adapt", data, "--model", model, "--out", tmp_path / "m", "--data", data, "--rounds", 1
    )
    gain = done["after"]["mAP"] - done["before"]["mAP"]
    assert gain > 0 if kind == "joined" else gain > -0.003
    cli("index", data / "bounding_box_test", "--gallery", site, "--model", model)
    cli("calibrate", "--data", data, "--gallery", site)
    shutil.rmtree(tmp_path / "cache")
    intel.unlink()
    query = sorted(data.glob("bounding_box_test/*"))[7]
    best = cli("search", query, "--gallery", site)[0]["matches"][0]
    assert (best["path"], best["verdict"]) == (str(query), "same")
    assert cli("info", site)["dimensions"] == (24 if kind == "named" else 24 + 96)
    for command in (["explain", query], ["export", "--out", tmp_path / "m.onnx"]):
        with pytest.raises(SystemExit, match="needs a network that resight trained"):
            cli(*command, "--model", tmp_path / "m")


def negated(graph):
    proto = onnx.load_from_string(graph)
    (last,) = (node for node in proto.graph.node if "embeddings" in node.output)
    last.output[0] = "before"
    proto.graph.node.append(helper.make_node("Neg", ["before"], ["embeddings"]))
    return proto.SerializeToString()


@pytest.mark.parametrize("name", ["general", "compact"])
def test_the_same_weights_in_another_graph_are_another_model(tmp_path, paths, name):
    model = resight.read_model(name)
    other = replace(model, graph=negated(model.graph)).save(tmp_path / "other")
    np.testing.assert_allclose(
        resight.load(name).embed(paths), -resight.load(other).embed(paths), atol=1e-6
    )
    Gallery(tmp_path / "g", name).add(paths[0])
    with pytest.raises(ResightError, match="another model"):
        Gallery(tmp_path / "g", other)
    assert Gallery(tmp_path / "g").move(other) == 1
    assert (
        Gallery(tmp_path / "g").search_vector(resight.load(other).embed(paths[0])[0])[0].score
        > 0.99
    )


def test_a_junk_graph_and_nan_weights_name_the_file(tmp_path, small_model, paths):
    model = resight.read_model(small_model)
    spoilt = model.weights | {"head.neck.weight": model.weights["head.neck.weight"] * np.nan}
    negative = model.weights | {
        "head.neck.running_var": -1 - model.weights["head.neck.running_var"]
    }
    for number, broken in enumerate(
        (replace(model, graph=b"junk"), replace(model, graph=b""), replace(model, weights=spoilt), replace(model, weights=negative))
    ):  # fmt: skip
        file = broken.save(tmp_path / f"broken-{number}")
        with pytest.raises(ResightError, match=file.name):
            Gallery(tmp_path / "g", file).add(paths[0])
    assert not (tmp_path / "g").exists()


@pytest.mark.parametrize("target", ["boxmot", "ultralytics", "deepstream"])
def test_an_export_takes_what_its_tracker_feeds(
    tmp_path, small_model, embedder, paths, cli, target
):
    done = cli("export", "--for", target, "--model", small_model, "--out", tmp_path / "m.onnx")
    fed = planes(paths, (32, 96)) / 255
    fed = (fed - IMAGENET[0]) / IMAGENET[1] if target == "boxmot" else fed
    (found,) = open_session(done["path"]).run(None, {"images": fed.astype("f4")})
    np.testing.assert_allclose(found, embedder.embed(paths), atol=1e-4)
    assert done["path"] in done["usage"]
    again = resight.convert(done["path"], tmp_path / "back")  # the file states its own contract
    np.testing.assert_allclose(resight.load(again).embed(paths), found, atol=1e-4)
    with pytest.raises(ResightError, match="something else"):
        resight.convert(done["path"], tmp_path / "back", input="bgr-255")
    with pytest.raises(SystemExit, match="Leave out --input"):
        cli("export", "--for", target, "--input", "bytes", "--out", tmp_path / "m.onnx")
