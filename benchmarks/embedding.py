"""From files to vectors, beside torchreid's extractor where that is installed."""

import contextlib
import io
from importlib.util import find_spec

import resight
from benchmarks.harness import apart, call, command, report, seconds


def pictures(folder, count):
    resight.generate(folder / "pictures", count // 12 + 1, shots=4)
    return sorted(map(str, (folder / "pictures").rglob("*.jpg")))[:count]


def rate(embed, paths, batch):
    embed(paths[:batch][:64])
    batches = [paths[start : start + batch] for start in range(0, len(paths), batch)]
    return len(paths) / seconds(lambda: [embed(each) for each in batches])


def ours(paths, batch, *options):
    return rate(resight.load(*options).embed, paths, batch)


def torchreid_osnet(paths):
    from torchreid.models import build_model
    from torchreid.utils import FeatureExtractor, feature_extractor

    # Speed does not depend on the weights, so none are downloaded.
    feature_extractor.build_model = lambda name, **_: build_model(name, 1, pretrained=False)
    with contextlib.redirect_stdout(io.StringIO()):
        extractor = FeatureExtractor("osnet_x1_0", device="cpu", verbose=False)
    return max((rate(extractor, paths[:48], batch), batch) for batch in (1, 4, 16))


def embed(folder, large):
    paths = pictures(folder, 4800 if large else 480)
    batched, memory = apart(ours, paths, len(paths))
    report(f"`embed`, {len(paths):,} files", f"{batched:.0f} pictures/s", memory)
    single, memory = apart(ours, paths[:100], 1)
    report("`embed`, one file at a time", f"{single:.0f} pictures/s", memory)
    command(f"{len(paths):,} files", "embed", *paths, "--out", folder / "v.npz", count=len(paths))
    command("two files", "compare", *paths[:2])
    if find_spec("torchreid"):
        (best, batch), memory = apart(torchreid_osnet, paths)
        result = f"{best:.0f} pictures/s; resight is {batched / best:.1f} × that"
        report(f"torchreid's extractor, OSNet x1.0, at its best batch of {batch}", result, memory)


def make_bcd(path, paths):
    from resight.data.pictures import resized
    from resight.inference.model_graphs import with_int8
    from resight.models.network import Network
    from resight.spec.model import Trained

    spec = resight.recipe("bcdnet").model
    model = Trained(spec, Network(spec, "imagenet").weights())
    with_int8(model, [resized(each, spec.input.size) for each in paths[:8]]).save(path)


def bcd_int8(folder, large):
    paths, model = pictures(folder, 640 if large else 96), folder / "bcd.safetensors"
    apart(make_bcd, model, paths)
    eager, memory = apart(ours, paths[:24], 8, model, "cpu", "float32", "torch")
    report("BCD-Net, eager float32", f"{eager:.1f} pictures/s", memory)
    fast, memory = apart(ours, paths, 32, model, "cpu")
    report("BCD-Net, int8", f"{fast:.1f} pictures/s, {fast / eager:.1f} × eager", memory)


def export(folder, large):
    pictures(folder, 160)
    what, data = ("int8", folder / "pictures") if large else ("float32", None)
    call(what, "export", None, folder / "api.onnx", int8=large, data=data)
    options = ("--int8", "--data", data) if large else ()
    command(what, "export", "--out", folder / "m.onnx", *options)
