"""Commands that use or make a model."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import resight
from resight.base.errors import require
from resight.cli.options import (
    Camera,
    Device,
    Folders,
    Json,
    MaybeFolders,
    ModelPath,
    Precision,
    show,
)


def info(subject: str | None = None, /, model: ModelPath = None, json: Json = False) -> None:
    """Show what a gallery holds, or the settings and cost of a recipe or a model.

    Args:
        subject: A gallery, a recipe or a model. The default is the built-in model.
    """
    from resight.spec.settings import flattened

    found = resight.info(subject or model)
    if "entries" in found:
        show(found, _gallery_text(found), json)
        return
    shown = {name: value for name, value in found.items() if name != "settings"}
    if found["macs"]:
        shown |= {"parameters": f"{found['parameters']:,}", "macs": f"{found['macs'] / 1e9:.3f} G"}
    if "terms" in found:
        shown["terms"] = " ".join(found["terms"]) or "none recorded"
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
    input: Literal["unit", "normalised", "bytes"] = "unit",
    int8: bool = False,
    data: Path | None = None,
    camera: Camera = None,
    json: Json = False,
) -> None:
    """Write a model as ONNX, and check the file against the native model.

    Args:
        out: The .onnx file to write.
        input: What the file is fed. unit: RGB from 0 to 1 (ultralytics, DeepStream).
            normalised: with mean and deviation already applied (BoxMOT). bytes: uint8, NHWC.
        int8: Quantise the convolutions.
        data: A folder of your pictures, to calibrate int8 on and to check with.
    """
    done = resight.export(model, out, input=input, int8=int8, data=data, camera=camera)
    lines = [
        f"Wrote {done.path} ({done.precision}, {done.megabytes:.1f} MB)",
        f"Input: {done.input}",
        f"Cosine with the native model: mean {done.mean_cosine:.4f}, least {done.least_cosine:.4f}",
        *done.terms,
    ]
    show(asdict(done), "\n".join(lines), json)


def adapt(
    pictures: Path,
    /,
    out: Path,
    model: ModelPath = None,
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
        out: The model file to write.
        backbone: Start from this timm model's ImageNet weights, in place of --model.
        quick: Only estimate each camera's statistics, with no training.
        rounds: Rounds of clustering and training.
        data: Labelled pictures from these cameras, to print the scores before and after.
    """
    done = resight.adapt(
        pictures,
        out,
        model,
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
    lines = [f"Wrote {out}, for " + (f"cameras {', '.join(cameras)}" if cameras else "one camera")]
    lines += [f"{name:<7}{value}" for name, value in scores.items() if value]
    value = {name: each and each.as_dict() for name, each in scores.items()}
    show({"model": str(out), "cameras": cameras, **value}, "\n".join(lines), json)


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
