"""Watching live cameras."""

import queue
import threading
import time
from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

from resight.base.errors import ResightError, option, require, require_extra
from resight.base.threads import cores
from resight.base.types import StrPath
from resight.data.samples import camera_name
from resight.gallery.calls.opening import Duration
from resight.gallery.gallery import Gallery
from resight.live.board import Board
from resight.live.events import Event, Webhook
from resight.live.identifier import Identifier
from resight.spec.finding import ModelSource
from resight.video.settings import VideoSettings
from resight.video.site import SiteCamera, read_site, with_variables

if TYPE_CHECKING:
    from resight.live.camera import Camera


def watch(
    cameras: Mapping[str, StrPath | int] | None = None,
    gallery: Gallery | StrPath | None = None,
    *,
    site: StrPath | None = None,
    model: ModelSource = None,
    detector: StrPath | None = None,
    fps: float | None = None,
    confidence: float | None = None,
    keep_still: bool = False,
    within: Duration = "1d",
    exclusive: bool = False,
    webhook: str | None = None,
    seconds: float | None = None,
    device: str | None = None,
) -> Generator[Event, None, None]:
    """Follow the people in live cameras into a gallery, and yield what happens.

    It goes on until it is closed, or every camera is a file that has ended.

    Args:
        cameras: For each name an RTSP or HTTP address, a webcam's number, or a file to play.
        gallery: A gallery or its folder, which is made if need be.
        site: A site file, which gives what the other arguments leave out.
        model: The model of a new gallery.
        detector: A name, an ONNX file, or a transformers model.
        fps: The most frames a second to look at, in each camera.
        confidence: The least score that starts a track.
        keep_still: Count what never came or moved, which is mostly posters.
        within: How long someone without a name is known again.
        exclusive: The cameras' views do not overlap.
        webhook: An address to post each event to.
        seconds: Stop after so long.
        device: cpu, cuda, cuda:N or mps. The default is the best here.

    Example:
        >>> for event in watch({"door": "rtsp://192.0.2.5/sub"}, "site"):  # doctest: +SKIP
        ...     print(event.event, event.person)
    """
    require_extra("video", "av")
    from resight.live.camera import Camera, Shared
    from resight.live.spotting import Spotter
    from resight.video.detect import load_detector

    VideoSettings(fps=fps, confidence=confidence)  # refuses values out of range
    own = read_site(site)
    addresses = _addresses(cameras or {}, own.cameras)
    if (gallery := own.gallery if gallery is None else gallery) is None:
        raise ResightError(f"Give the {option('gallery')} to keep the people in.")
    events = queue.SimpleQueue[Event | BaseException]()
    with ExitStack() as stack:
        hook = None
        if address := webhook or own.webhook:
            hook = stack.enter_context(closing(Webhook(with_variables(address))))
        network = load_detector(detector or own.detector, device)
        exclusive = exclusive or own.exclusive
        identifier = stack.enter_context(
            Identifier(
                gallery, model or own.model, device=device, within=within, exclusive=exclusive
            )
        )
        identifier.gallery.embedder.portable_model()  # opens it before anyone has to wait
        if site:
            identifier.gallery.set_zones(own.zones())
        stop = threading.Event()
        board = stack.enter_context(closing(Board(identifier.gallery.folder, list(addresses))))
        turns = threading.Semaphore(cores())
        shared = Shared(identifier, board.passing_on(events.put), stop, turns, fps or network.fps)
        watched = []
        for name, address in addresses.items():
            ignore = own.cameras.get(name, SiteCamera()).ignore
            least = confidence or network.confidence
            watched.append(
                Camera(name, address, partial(Spotter, network, least, ignore, keep_still), shared)
            )
        stack.callback(_stop, stop, watched)
        for camera in watched:
            camera.reader.start()
            camera.looker.start()

        deadline, running = time.monotonic() + (seconds or float("inf")), len(watched)
        while running and time.monotonic() < deadline:
            try:
                event = events.get(timeout=0.2)
            except queue.Empty:
                continue
            if isinstance(event, BaseException):
                raise event
            running -= event.event == "ended"
            if hook:
                hook.send(event)
            yield event
        require(
            running or any(c.has_connected for c in watched), "None of the files could be read."
        )


def _addresses(given: Mapping[str, StrPath | int], site: dict[str, SiteCamera]) -> dict[str, str]:
    from resight.live.stream import check_address

    names = [camera_name(name) for name in given]
    require(all(names), "Each camera needs a name, as in door=rtsp://….")
    require(len(set(names)) == len(names), f"Two of the cameras {', '.join(given)} have one name.")
    addresses = {name: camera.url for name, camera in site.items() if camera.url}
    addresses |= {name or "": str(address) for name, address in zip(names, given.values())}
    require(addresses, "Give a camera to watch, as in door=rtsp://…, or a site file with a url.")
    addresses = {name: with_variables(address) for name, address in addresses.items()}
    for name, address in addresses.items():
        check_address(name, address)
    return addresses


def _stop(stop: threading.Event, watched: "list[Camera]") -> None:
    """A reader that waits for a silent camera is left to find out by itself."""
    stop.set()
    deadline = time.monotonic() + 1
    for camera in watched:
        if camera.looker.is_alive():
            camera.looker.join()
            camera.reader.join(max(0, deadline - time.monotonic()))
