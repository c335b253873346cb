"""Commands for live cameras, and the report of their day."""

import json as jsons
import signal
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

import resight
from resight.base.errors import require
from resight.cli.options import Device, Json, ModelPath
from resight.cli.printing import show


def watch(
    cameras: tuple[str, ...] = (),
    /,
    *,
    gallery: Path | None = None,
    site: Path | None = None,
    webhook: str | None = None,
    model: ModelPath = None,
    detector: str | None = None,
    fps: float | None = None,
    confidence: float | None = None,
    keep_still: bool = False,
    within: str = "1d",
    exclusive: bool = False,
    seconds: float | None = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Follow live cameras into a gallery, and print an event a line as JSON. Ctrl-C stops it.

    Args:
        cameras: Each as NAME=ADDRESS: RTSP, HTTP, a webcam's number, or a file to play.
        gallery: The gallery's folder.
        site: A site file, with the cameras and the areas to ignore.
        webhook: Also post each event to this address.
        detector: A name, an ONNX file, or a transformers model.
        fps: The most frames a second to look at, in each camera.
        confidence: The least score that starts a track.
        keep_still: Count what never came or moved, which is mostly posters.
        within: How long someone without a name is known again, such as 12h.
        exclusive: The cameras' views do not overlap, so nobody is in two at the same time.
        seconds: Stop after so long.
    """
    from resight.video.site import is_site_file

    addresses: dict[str, str] = {}
    for number, word in enumerate(cameras, 1):
        if is_site_file(word) and not site:
            site = Path(word)
            continue
        name, equals, address = word.partition("=")
        is_named = equals and not set(name) & set(":/@")
        require(is_named, f"Camera number {number} has no name. Give it as NAME=ADDRESS.")
        require(name not in addresses, f"Two cameras are called {name}.")
        addresses[name] = address
    events = resight.watch(
        addresses,
        gallery,
        site=site,
        model=model,
        detector=detector,
        fps=fps,
        confidence=confidence,
        keep_still=keep_still,
        within=within,
        exclusive=exclusive,
        webhook=webhook,
        seconds=seconds,
        device=device,
    )
    earlier = {each: signal.signal(each, _interrupt) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        with suppress(KeyboardInterrupt), closing(events):
            for event in events:
                print(jsons.dumps(event.as_dict()), flush=True)
    finally:
        for each, handler in earlier.items():
            signal.signal(each, handler)


def _interrupt(*_: object) -> None:
    """A second signal must not cut short the storing of the open tracks."""
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt


def report(
    out: Path,
    gallery: Path | None = None,
    since: str | None = None,
    until: str | None = None,
    in_camera: tuple[str, ...] = (),
    without: tuple[str, ...] = (),
    without_named: bool = False,
    site: Path | None = None,
    json: Json = False,
) -> None:
    """Report how many people came and when, how long they stayed, who came back, and their routes.

    Args:
        out: The .html or .csv file to write.
        gallery: The gallery's folder.
        since: From this time on, such as 2027-01-31T09:00.
        until: Up to this time. A day or a minute is included whole.
        in_camera: Only these cameras.
        without: Leave out these people, by name or id.
        without_named: Leave out everyone who has a name, such as staff.
        site: A site file with zones. By default, those of the last one that the gallery was given.
    """
    done = resight.report(
        gallery,
        out,
        since=since,
        until=until,
        cameras=in_camera,
        without=without,
        without_named=without_named,
        site=site,
    )
    text = (
        f"{done.people:,} people in {done.visits:,} visits; {done.stricter:,} at a stricter "
        f"threshold and {done.looser:,} at a looser. Wrote {out}"
    )
    if done.glimpses:
        text += f"\nOnly the stricter count has the {done.glimpses:,} who were merely glimpsed."
    show(asdict(done), text, json)
