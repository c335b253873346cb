"""Commands that use or make a model."""

import textwrap
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from tyro.conf import arg

import resight
from resight.base.errors import require
from resight.cli.options import Camera, Device, Folders, Json, MaybeFolders, ModelPath, Precision
from resight.cli.printing import show, table
from resight.cli.sets import data_text

SETS = "VIPeR", "CUHK01", "Market-1501", "MOT16-09"


def info(
    subject: str | None = None,
    /,
    model: ModelPath = None,
    gallery: str | None = None,
    json: Json = False,
) -> None:
    """Show what a gallery or a data set holds, or the settings and cost of a recipe or a model.

    Args:
        subject: A gallery, a data set, a recipe or a model. The default is the built-in model.
        gallery: A gallery's folder, as the other commands take it.
    """
    from resight.spec.settings import flattened

    found = resight.info(subject or gallery or resight.read_model(model))
    if "entries" in found:
        show(found, _gallery_text(found), json)
        return
    if "layout" in found:
        show(found, data_text(found), json)
        return
    shown = {name: value for name, value in found.items() if name != "settings"}
    shown = {name: value for name, value in shown.items() if value is not None}
    if found["macs"]:
        shown |= {"parameters": f"{found['parameters']:,}", "macs": f"{found['macs'] / 1e9:.3f} G"}
    if "terms" in found:
        shown["terms"] = " ".join(found["terms"]) or "none recorded"
        shown["trained_on"] = ", ".join(found["trained_on"]) or "none recorded"
    lines = (f"{name}: {value}" for name, value in (shown | flattened(found["settings"])).items())
    show(found, "\n".join(lines), json)


def _gallery_text(found: dict[str, Any]) -> str:
    def listing(counts: dict[str, int]) -> str:
        some = ", ".join(f"{name} ({count:,})" for name, count in list(counts.items())[:12])
        return some + (f", and {len(counts) - 12:,} more" if len(counts) > 12 else "") or "none"

    def local(time: str) -> str:
        return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M:%S}"

    fitted, days, videos = found["calibration"], found["retention_days"], found["videos"]
    span = f"{local(found['first'])} to {local(found['last'])}" if found["first"] else "none known"
    lines = {
        "size": f"{found['bytes'] / 1e6:,.1f} MB, format {found['format']}",
        "entries": f"{found['entries']:,}: {found['pictures']:,} pictures, {found['tracks']:,} "
        f"tracks ({found['unlinked_tracks']:,} not linked yet)",
        "people": f"{found['people']:,}, of whom {found['named_people']:,} named",
        "judgements": f"{found['judgements']:,}",
        "cameras": listing(found["cameras"]),
        "time": f"{span} ({found['entries_without_a_time']:,} entries have none)",
        "sources": listing(found["sources"]),
        "videos": f"{len(videos):,}, {sum(v['seconds'] for v in videos) / 60:,.1f} minutes",
        "detectors": ", ".join(found["detectors"]) or "none",
        "model": f"{found['backbone']}, {found['dimensions']} dimensions, {found['model']}",
        "calibration": f"{fitted['threshold']:.3f} at a rate of {fitted['rate']:g}"
        if fitted
        else "none",
        "retention": f"{days:g} days" if days else "for ever",
    }
    return "\n".join(f"{name + ':':<13}{text}" for name, text in lines.items())


def models(json: Json = False) -> None:
    """List the named models and detectors: terms, size, scores, and whether each is at hand."""
    found = resight.named_models()
    header = "name", "kind", "MB", "at hand", *SETS
    rows = [
        [each["name"], each["kind"], f"{each['megabytes']:.1f}", "yes" if each["at_hand"] else "no"]
        + [each["scores"].get(name) for name in SETS]
        for each in found
    ]
    lines = [
        table(header, rows),
        "",
        "Scores are mAP with no adaptation, and a detector's is IDF1.",
        "VIPeR's protocol is everyone, and CUHK01's is second-half.",
    ]
    lines += [
        textwrap.fill(f"{e['name']}: {e['about']}. {e['terms']}", 80, subsequent_indent="  ")
        for e in found
    ]
    show(found, "\n".join(lines), json)


def convert(
    file: Path,
    /,
    out: Path,
    input: Literal["rgb-imagenet", "rgb-1", "rgb-255", "bgr-1", "bgr-255"] | None = None,
    size: tuple[int, int] | None = None,
    mean: tuple[float, float, float] | None = None,
    std: tuple[float, float, float] | None = None,
    resize: Literal["bilinear", "bicubic"] | None = None,
    config: Path | None = None,
    terms: str | None = None,
    json: Json = False,
) -> None:
    """Make a model from an ONNX or OpenVINO file, or from a torchreid or fast-reid ResNet.

    Args:
        file: The graph or the checkpoint.
        out: The model file to write.
        input: What a graph is fed: the order of the channels, and the value of white.
            rgb-imagenet is rgb-1 with ImageNet's mean and deviation.
        size: The height and width, where the file does not fix them.
        mean: What is taken from each channel after that.
        std: What each channel is then divided by.
        resize: How pictures are brought to that size. The default is bilinear.
        config: fast-reid's config. The default is the config.yaml beside the checkpoint.
        terms: The terms of use, which models made from this one inherit.
    """
    model = resight.convert(
        file,
        out,
        input=input,
        size=size,
        mean=mean,
        std=std,
        resize=resize,
        config=config,
        terms=terms,
    )
    from resight.spec.model import Foreign

    contract = str(model.contract) if isinstance(model, Foreign) else None
    lines = [f"Wrote {out}: {model.description}, {model.dimensions} dimensions"]
    lines += [f"Input: {contract}"] if contract else []
    value = {"model": str(out), "dimensions": model.dimensions, "input": contract}
    show(value, "\n".join(lines), json)


def embed(
    paths: list[Path],
    /,
    out: Path,
    model: ModelPath = None,
    camera: Camera = None,
    folders: MaybeFolders = None,
    flip: bool = False,
    device: Device = None,
    precision: Precision = "auto",
    json: Json = False,
) -> None:
    """Write an .npz file with the arrays `paths` and `embeddings`.

    Args:
        paths: Pictures or folders.
        out: The file to write.
        flip: Average each picture with its mirror image.
    """
    embedder = resight.load(model, device, precision)
    done = resight.embed_files(paths, out, embedder, folders=folders, camera=camera, flip=flip)
    show(done, f"Wrote {done['embedded']} embeddings to {out}", json)


def compare(
    a: Path,
    b: Path,
    /,
    model: ModelPath = None,
    gallery: Path | None = None,
    camera: tuple[str, ...] = (),
    device: Device = None,
    json: Json = False,
) -> None:
    """Score two pictures against each other, with a verdict once calibrated.

    Args:
        gallery: Use this gallery's model and threshold.
        camera: The camera of both pictures, or one for each.
    """
    cameras = camera if len(camera) > 1 else next(iter(camera), None)
    if gallery:
        site = resight.Gallery(gallery, model, device)
        done = resight.compare(
            a, b, calibration=site.calibration, model=site.embedder, camera=cameras
        )
    else:
        done = resight.compare(a, b, resight.load(model, device), camera=cameras)
    verdict = done.verdict or "(no verdict before resight calibrate)"
    show(asdict(done), f"{done.score:.4f} {verdict}", json)


def export(
    out: Path,
    model: ModelPath = None,
    target: Annotated[
        Literal["boxmot", "ultralytics", "deepstream"] | None, arg(name="for")
    ] = None,
    input: Literal["unit", "normalised", "bytes"] | None = None,
    int8: bool = False,
    data: Path | None = None,
    camera: Camera = None,
    json: Json = False,
) -> None:
    """Write a model as ONNX, and check the file against the native model.

    Args:
        out: The .onnx file to write.
        target: The tracker that will load the file.
        input: What your own code feeds it. unit, the default: RGB from 0 to 1. normalised: with
            mean and deviation already applied. bytes: uint8, NHWC.
        int8: Quantise the layers.
        data: A folder of your pictures, to calibrate int8 on and to check with.
    """
    done = resight.export(
        model, out, target=target, input=input, int8=int8, data=data, camera=camera
    )
    lines = [
        f"Wrote {done.path} ({done.precision}, {done.megabytes:.1f} MB)",
        f"Input: {done.input}",
        f"Cosine with the native model: mean {done.mean_cosine:.4f}, least {done.least_cosine:.4f}",
        *done.terms,
        done.usage,
    ]
    show(asdict(done), "\n".join(lines), json)


def adapt(
    pictures: Path | None = None,
    /,
    out: Path | None = None,
    model: ModelPath = None,
    gallery: Path | None = None,
    backbone: str | None = None,
    quick: bool = False,
    rounds: int | None = None,
    data: Path | None = None,
    folders: Folders = "camera",
    seed: int = 0,
    device: Device = None,
    json: Json = False,
) -> None:
    """Fit a model to new cameras, without labels.

    Args:
        pictures: A folder a camera, one flat folder, or a gallery.
        out: The model file to write. Without it, a gallery moves to the adapted model.
        gallery: A gallery to move to the adapted model. Without PICTURES, it gives those too.
        backbone: Start from this timm model's ImageNet weights, in place of --model.
        quick: Only correct the vectors, with no training and no PyTorch.
        rounds: Rounds of clustering and training.
        data: Labelled pictures from these cameras, to print the scores before and after.
    """
    done = resight.adapt(
        pictures,
        out,
        model,
        gallery=gallery,
        backbone=backbone,
        quick=quick,
        rounds=rounds,
        data=data,
        folders=folders,
        seed=seed,
        device=device,
    )
    cameras = list(done.model.cameras)
    scores = {"before": done.before, "after": done.after}
    written = f"Wrote {out}" if out else f"Adapted {gallery or pictures}"
    lines = [f"{written}, for cameras {', '.join(cameras)}" if cameras else written]
    lines += [f"{name:<7}{value}" for name, value in scores.items() if value]
    value = {name: each and each.as_dict() for name, each in scores.items()}
    show({"model": out and str(out), "cameras": cameras, **value}, "\n".join(lines), json)


def calibrate(
    pictures: Path | None = None,
    /,
    data: Path | None = None,
    model: ModelPath = None,
    gallery: Path | None = None,
    out: Path | None = None,
    rate: float = 0.01,
    folders: Folders = "person",
    device: Device = None,
    json: Json = False,
) -> None:
    """Fit the same/different threshold to this site, and store it in the gallery or the model.

    Args:
        pictures: The same as --data.
        data: Labelled pictures. Without them, the gallery's names, judgements and tracks are used.
        gallery: The gallery to store the threshold in.
        out: Write a calibrated copy of the model here.
        rate: The share of pairs of different people that may pass as the same.
    """
    require(not (pictures and data), "Give the labelled pictures once.")
    done = resight.calibrate(
        data or pictures,
        model=model,
        gallery=gallery,
        out=out,
        rate=rate,
        folders=folders,
        device=device,
    )
    lines = [
        f"Threshold: {done.threshold:.4f}",
        f"False matches: {done.false_match}",
        f"Missed matches: {done.false_non_match or 'unknown, as no true pairs were given'}",
    ]
    show({k: v for k, v in asdict(done).items() if k != "tail"}, "\n".join(lines), json)
