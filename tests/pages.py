"""A small site, a server over it, and a real browser.

RESIGHT_BROWSER=firefox runs the page's tests in the Firefox on PATH. Firefox 153 needs Playwright 1.60.
"""

import os
import shutil
import socket
import threading
from contextlib import contextmanager

import uvicorn
from fastapi.testclient import TestClient
from playwright.sync_api import sync_playwright
from scenes import abreast, draw, write_video

from resight import Gallery, VideoSettings
from resight.web.app import create_app

BROWSER = os.environ.get("RESIGHT_BROWSER", "chromium")
CLIPS = {
    "door.avi": ("2", "2027-01-31T09:00Z", [0, 1, 2], {"codec": "mpeg4", "b": "2M"}),
    "hall.mp4": ("10", "2027-01-31T09:05Z", [0, 1, 3], {}),
    "later.mp4": ("2", "2027-02-02T18:00Z", [4], {}),
}


def make_site(folder, detector):
    """Five people in seven tracks. No browser plays the codec of door.avi."""
    gallery = Gallery(folder / "site")
    for name, (camera, start, people, options) in CLIPS.items():
        frames = [draw(abreast(people), n / 10, (448, 160)) for n in range(60)]
        video = write_video(folder / name, frames, **options)
        gallery.add(video, camera=camera, video=VideoSettings(start=start, detector=detector))
    gallery.link(threshold=0.93)
    assert (len(gallery), len(gallery.people())) == (7, 5)
    return gallery


def track(gallery, clip, slot):
    """The entry of a clip's first, second or third person from the left."""
    own = [entry for entry in gallery.entries() if clip in entry.path]
    trails = gallery.trails([entry.id for entry in own])
    return next(entry for entry in own if trails[entry.id].boxes[0, 0] // 100 == slot)


def client(gallery, token=None, **options):
    return TestClient(create_app(gallery, token, **options), "http://127.0.0.1:8765")


class Server:
    def __init__(self, folder, **options):
        self.folder, self.options, self.port = folder, options, 0
        self.start()

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}/"
        app = create_app(Gallery(self.folder), **self.options)
        settings = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
        self._server = uvicorn.Server(settings)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()

    def close(self):
        self._server.should_exit = True
        self._thread.join()

    def restart(self):
        self.close()
        self.start()


@contextmanager
def launched():
    with sync_playwright() as playwright:
        path = shutil.which(BROWSER)
        if BROWSER == "firefox":
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)
        else:
            yield playwright.chromium.launch(executable_path=path)
