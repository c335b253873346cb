import os
import shutil
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import resight
from resight import Filter, Gallery, ResightError
from resight.web.app import create_app


@pytest.fixture
def site(tmp_path, crops, embedder):
    gallery = Gallery(tmp_path / "site", embedder)
    gallery.add(crops, folders="person")
    gallery.name([entry.id for entry in gallery.entries()], None)
    return gallery


def client(site, token=None):
    return TestClient(create_app(site, token), "http://127.0.0.1:8765")


def test_api(site, crops):
    http, picture = client(site), sorted(crops.rglob("*.jpg"))[0]
    matches = http.post("/api/search?top=3&in_camera=c1", content=picture.read_bytes()).json()[
        "matches"
    ]
    assert [(m["camera"]) for m in matches] == ["1"] * 3
    a, b, c = (match["id"] for match in matches)
    assert http.get(f"/api/entries/{a}/crop").content == picture.read_bytes()
    for other, same in ((b, True), (c, False)):
        assert (
            http.post("/api/judgements", json={"a": a, "b": other, "same": same}).status_code == 204
        )
    assert http.get(f"/api/entries/{a}/similar").json()["judged"] == {b: True, c: False}
    assert {entry["id"] for entry in http.get(f"/api/entries/{b}/timeline").json()} == {a, b}
    assert http.post("/api/forget", json={"ids": [b]}).json() == {"forgotten": 1}
    assert http.get(f"/api/entries/{b}/crop").status_code == 404
    assert site.judged(a) == {c: False}
    assert "empty or not one of" in http.post("/api/search", content=b"junk").json()["detail"]
    assert http.post("/api/search?box=1,2", content=picture.read_bytes()).status_code == 400
    assert "/api/search" in http.get("/api/openapi.json").json()["paths"]


def test_guards(site):
    http = client(site)
    for headers in (
        {"host": "evil.example"},
        {"origin": "http://evil.example"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ):
        assert http.get("/api/gallery", headers=headers).status_code == 403
    assert http.get("/%2e%2e/app.py").status_code == 404
    assert http.post("/api/search", content=bytes(32_000_001)).status_code == 413
    locked = client(site, "secret")
    assert locked.get("/api/gallery").status_code == locked.get("/?token=guess").status_code == 401
    assert locked.get("/api/gallery", headers={"authorization": "Bearer secret"}).status_code == 200
    assert locked.get("/?token=secret").status_code == locked.get("/api/gallery").status_code == 200
    with pytest.raises(ResightError, match="needs a token"):
        resight.serve(site, host="0.0.0.0")


@pytest.fixture
def address(site):
    command = [
        sys.executable,
        "-m",
        "resight",
        "serve",
        "--gallery",
        site.store.folder,
        "--port",
        "0",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        yield next(line for line in server.stderr if line.startswith("Open")).split()[1]
        server.terminate()


@pytest.mark.skipif(
    not shutil.which("chromium") and not os.environ.get("CI"), reason="needs chromium on PATH"
)
def test_page_from_upload_to_forget(site, crops, address, tmp_path):
    first, last = sorted(crops.rglob("*.jpg"))[::15]
    photograph = Image.new("RGB", (128, 128))
    photograph.paste(Image.open(last), (0, 0))
    photograph.paste(Image.open(first), (64, 0))
    photograph.save(tmp_path / "both.png")
    name, seen, errors = "<img src=x onerror=alert(1)>", [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: seen.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(address)
        cards = page.locator(".card")
        expect(page.locator("#summary")).to_contain_text("16 entries")
        page.set_input_files("#file", site.store.folder / "gallery.json")
        expect(page.locator("#error")).to_contain_text("Cannot read")
        page.set_input_files("#file", tmp_path / "both.png")
        expect(cards).to_have_count(16)
        frame = page.locator("#stage").bounding_box()
        page.mouse.move(frame["x"] + 64, frame["y"] + 0.3)
        page.mouse.down()
        page.mouse.move(frame["x"] + 140, frame["y"] + 140)
        page.mouse.up()
        expect(cards.first).to_contain_text("1.000")
        expect(cards.first).to_contain_text(first.name)
        for number, verdict in ((2, "Reject"), (0, "Confirm"), (1, "Confirm")):
            button = cards.nth(number).get_by_label(verdict)
            button.press("Enter")
            expect(button).to_have_attribute("aria-pressed", "true")
        assert sorted(site.judged(site.search(first)[0].id).values()) == [False, True]
        cards.first.get_by_text("Timeline").click()
        expect(page.locator("#timeline li")).to_have_count(2)
        page.fill("#name", name)
        page.press("#name", "Enter")
        expect(cards.first.locator(".who")).to_have_text(name)
        page.select_option("#camera", "2")
        expect(cards).to_have_count(8)
        page.select_option("#camera", "")
        expect(cards).to_have_count(16)
        cards.first.locator(".picture").click()
        expect(cards).to_have_count(15)
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
        cards.first.get_by_text("Timeline").click()
        page.click("#forget")
        expect(page.locator("#summary")).to_contain_text("14 entries")
    assert not site.entries(Filter(person=name))
    assert not errors
    assert all(url.removeprefix("blob:").startswith(address) for url in seen)
