"""The page's jobs in a real browser. Each checks the gallery afterwards."""

import base64
import os
import re
import shutil
import threading
from contextlib import ExitStack, closing

import numpy as np
import pytest
from cameras import Camera
from pages import BROWSER, Server, launched, track
from PIL import Image
from playwright.sync_api import expect
from scenes import Walk, abreast, draw, film

import resight
from resight import Gallery
from resight.metrics.thresholds import calibrate_pairs

pytestmark = pytest.mark.skipif(
    not shutil.which(BROWSER) and not os.environ.get("CI"), reason=f"needs {BROWSER} on PATH"
)
only_chromium = pytest.mark.skipif(BROWSER != "chromium", reason="its driver cannot emulate this")
expect.set_options(timeout=30_000)
PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    with launched() as running:
        yield running


@pytest.fixture
def server(filmed, detector):
    with closing(Server(filmed.folder, detector=detector)) as running:
        yield running


@pytest.fixture
def tab(browser):
    """Opens an address in a browser of its own. No script may fail, or reach another host."""
    errors, reached = [], []
    with ExitStack() as stack:

        def opened(address, **options):
            usual = {"viewport": {"width": 1280, "height": 800}, "timezone_id": "UTC"}
            page = stack.enter_context(closing(browser.new_context(**usual | options))).new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.on("request", lambda request: reached.append(request.url))
            page.goto(address)
            return page

        yield opened
    assert not errors
    assert all(re.match("(blob:)?http://127.0.0.1:|data:", url) for url in reached)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def card(page, id):
    return page.locator(f"main [data-id='{id}']")


def title(page):
    return page.locator("h1")


def choose(page, path):
    page.set_input_files("input[type=file]", path)


def drop(page, path):
    script = """([name, content]) => {
      const files = new DataTransfer();
      files.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer: files, bubbles: true }));
    }"""
    page.evaluate(script, [path.name, base64.b64encode(path.read_bytes()).decode()])


def has_picture(image):
    expect(image).to_be_visible()
    expect(image).not_to_have_js_property("naturalWidth", 0)


@pytest.fixture
def frame(tmp_path):
    """1920×1080, with the door's first person on the left and the later one on the right."""
    walks = [Walk(0, 0, 9, 300, 0, 200, 400), Walk(4, 0, 9, 1500, 0, 500, 400)]
    draw(walks, 1, (1920, 1080)).save(tmp_path / "frame.png")
    return tmp_path / "frame.png"


@pytest.fixture
def portrait(tmp_path):
    draw([Walk(0, 0, 9, 0, 0, 0)], 1, (64, 128)).save(tmp_path / "portrait.png")
    return tmp_path / "portrait.png"


# People


def test_people_by_day_and_camera_have_addresses(filmed, server, tab):
    page = tab(server.address)
    expect(title(page)).to_have_text("5 people")
    expect(page.locator("main h2")).to_contain_text(["February 2", "January 31"])
    has_picture(page.locator(".card img").first)
    expect(page.locator("option")).to_have_text(["All cameras", "camera 2", "camera 10"])
    page.fill("[name=day]", "2027-01-31")
    expect(title(page)).to_have_text("4 people")
    page.select_option("[name=in_camera]", "10")
    expect(title(page)).to_have_text("3 people")
    expect(title(tab(page.url))).to_have_text("3 people")
    page.reload()
    expect(page.locator("[name=in_camera]")).to_have_value("10")
    page.go_back()
    expect(title(page)).to_have_text("4 people")
    expect(page.locator("[name=in_camera]")).to_have_value("")
    # The later track is at seven in the morning there, a day on.
    east = tab(f"{server.address}#/people?day=2027-02-03", timezone_id="Pacific/Auckland")
    expect(card(east, track(filmed, "later", 0).linked)).to_contain_text("7:00")
    expect(title(tab(f"{server.address}#/nowhere"))).to_have_text("This cannot be shown")


def test_people_and_matches_go_on_past_the_first_screen(tmp_path, people, embedder, tab):
    gallery = Gallery(tmp_path / "many", embedder)
    gallery.add(sorted(people.glob("bounding_box_train/*"))[:70])
    entries = gallery.entries()
    gallery.name([entry.id for entry in entries[:30]], "Ada")
    for number, entry in enumerate(entries[30:]):
        gallery.name([entry.id], f"Other {number}")
    with closing(Server(gallery.folder)) as server:
        page = tab(server.address)
        expect(page.locator(".card")).to_have_count(36)
        link(page, "Next").click()
        expect(page.locator(".card")).to_have_count(5)
        page.goto(f"{server.address}#/search?entry={entries[0].id}")
        for count in (12, 24, 36):
            expect(page.locator(".group")).to_have_count(count)
            button(page, "More people").click()
        expect(page.locator(".group")).to_have_count(41)
        page.reload()
        expect(page.locator(".group")).to_have_count(41)
        link(page, "All their matches").click()
        expect(page.locator(".group .card")).to_have_count(29)


def test_name_merge_split_and_undo_outlast_a_restart(filmed, server, tab):
    ada, later = track(filmed, "door", 0), track(filmed, "later", 0)
    name, page = "<img src=x onerror=alert(1)> #1/?", tab(server.address)
    card(page, ada.linked).locator("a").click()
    expect(page.locator(".lanes > span").first).to_have_text("camera 2")
    expect(page.locator(".lane")).to_have_count(2)
    page.fill("[name=name]", name)
    page.press("[name=name]", "Enter")
    expect(title(page)).to_have_text(name)

    link(page, "People").click()
    for person in (ada.linked, later.linked):
        card(page, person).get_by_role("checkbox").check()
    button(page, "Merge").click()
    expect(page.locator(".profile")).to_contain_text("3 sightings")
    card(page, ada.id).get_by_role("checkbox").check()
    button(page, "Split off").click()
    expect(page.locator(".profile")).to_contain_text("2 sightings")
    assert ada.id not in {entry.id for entry in filmed.person(name).entries}

    server.restart()
    page.reload()
    for kind, count in (("split", 3), ("merge", 2)):
        button(page, f"Undo {kind}").click()
        expect(page.locator(".profile")).to_contain_text(f"{count} sightings")
    link(page, "Merge with…").click()
    button(card(page, track(filmed, "door", 2).id), "Same person").click()
    expect(page.get_by_role("alert")).to_contain_text("in view together")
    button(card(page, later.id), "Same person").click()
    expect(page.locator(".profile")).to_contain_text("3 sightings")
    assert len(Gallery(filmed.folder).person(name).entries) == 3
    button(page.locator("#notice"), "Undo").click()
    expect(page.locator(".profile")).to_contain_text("2 sightings")
    assert filmed.person(later.id).name is None


def test_forgetting_shows_exactly_what_will_go(filmed, server, tab):
    ada, later = track(filmed, "door", 0), track(filmed, "later", 0)
    page = tab(f"{server.address}#/person/{ada.linked}")
    going = page.locator("dialog li")
    button(page, "Forget…").click()
    expect(going).to_have_count(2)
    page.keyboard.press("Escape")
    expect(going).to_have_count(0)
    button(page, "Forget…").click()
    has_picture(going.first.locator("img"))
    filmed.merge(ada.linked, later.linked)
    button(page, "Forget for good").click()
    expect(going).to_have_count(3)
    assert len(filmed) == 7
    shown = set(going.evaluate_all("(rows) => rows.map((row) => row.dataset.id)"))
    before = {entry.id for entry in filmed.entries()}
    button(page, "Forget for good").click()
    expect(title(page)).to_have_text("3 people")
    server.restart()
    assert {entry.id for entry in Gallery(filmed.folder).entries()} == before - shown
    page.go_back()
    expect(page.get_by_role("alert")).to_contain_text("no longer in the gallery")


def test_any_answer_takes_down_the_notice_that_there_was_none(filmed, server, tab):
    page = tab(server.address)
    expect(title(page)).to_contain_text("people")
    server.close()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.evaluate("Object.defineProperty(document, 'hidden', { value: true })")  # no more checks
    server.start()
    page.goto(f"{server.address}#/person/nobody")
    expect(title(page)).to_have_text("Not in the gallery")
    expect(page.get_by_role("alert")).to_have_count(1)


def test_another_tabs_changes_show_and_what_is_typed_stays(filmed, server, tab):
    ada, ben = track(filmed, "door", 0), track(filmed, "door", 1)
    everyone, matches = tab(server.address), tab(f"{server.address}#/search?entry={ben.id}")
    typing, playing = (tab(f"{server.address}#/{view}/{ben.id}") for view in ("person", "entry"))
    typing.fill("[name=name]", "Be")
    expect(card(everyone, ada.linked)).to_be_visible()
    expect(card(matches, ada.id)).to_be_visible()
    filmed.name_person(ada.linked, "Ada")
    expect(card(everyone, ada.linked)).to_contain_text("Ada")
    expect(link(matches, "Ada")).to_be_visible()
    filmed.forget("Ada")
    expect(card(everyone, ada.linked)).to_have_count(0)
    expect(card(matches, ada.id)).to_have_count(0)
    expect(playing.locator("main")).to_contain_text("covers someone who was forgotten")
    expect(typing.locator("#summary")).to_have_text("5 entries")
    expect(typing.locator("[name=name]")).to_have_value("Be")
    assert typing.evaluate("() => document.activeElement.name") == "name"
    filmed.forget(ben.linked)
    for page in (matches, typing, playing):
        expect(page.get_by_role("alert")).to_contain_text(re.compile("forgotten|Nobody has"))
        expect(page.locator("img, video")).to_have_count(0)


def test_what_expires_goes_and_what_is_typed_outlasts_the_server(filmed, server, tab):
    ada = track(filmed, "door", 0)
    everyone, typing = tab(server.address), tab(f"{server.address}#/person/{ada.linked}")
    typing.fill("[name=name]", "Ada")
    server.close()
    typing.press("[name=name]", "Enter")
    expect(typing.get_by_role("alert")).to_contain_text("does not answer")
    server.start()
    expect(typing.get_by_role("alert")).to_have_count(0)
    typing.press("[name=name]", "Enter")
    expect(card(everyone, ada.linked)).to_contain_text("Ada")
    with filmed.store.writing() as db:
        db.run("UPDATE entries SET time = 0, until = 1 WHERE id = ?", track(filmed, "later", 0).id)
    assert filmed.retain("5000d") == 1
    expect(title(everyone)).to_have_text("4 people")


# Playback

YELLOW_COLUMNS = """(video) => {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext("2d");
  canvas.drawImage(video, 0, 0);
  const isYellow = (x, y) => {
    const [red, green, blue] = canvas.getImageData(x, y, 1, 1).data;
    return red > 200 && green > 170 && blue < 130;
  };
  const found = [...Array(video.videoWidth).keys()].filter((x) => isYellow(x, 30) && isYellow(x, 130));
  return [video.currentTime, found[0], found.at(-1)];
}"""


def test_a_still_that_comes_late_does_not_stop_the_video(filmed, server, tab):
    ben = track(filmed, "door", 1)
    page = tab(f"{server.address}#/entry/{ben.id}?at=1.000")
    expect(page.locator(".outline")).to_have_count(3)
    still = page.locator(".canvas img").element_handle()
    button(page, "Play").click()
    still.evaluate("image => image.dispatchEvent(new Event('load'))")
    expect(page).to_have_url(re.compile(f"at={ben.end:.3f}"))


def test_a_track_plays_and_a_paused_person_is_searched_for(filmed, server, tab):
    ben, ada = track(filmed, "door", 1), track(filmed, "door", 0)
    page = tab(f"{server.address}#/person/{ben.linked}")
    card(page, ben.id).locator("a").click()
    expect(page.locator("video")).to_be_visible()
    expect(page.locator("output")).to_contain_text("9:00:01")
    seconds, left, right = page.locator("video").evaluate(YELLOW_COLUMNS)
    assert [left, right] == pytest.approx(abreast(range(3))[1].box(ben.start + seconds)[::2], abs=8)
    page.keyboard.press("k")
    expect(page.locator(".outline")).to_have_count(3)
    paused = page.url
    button(page, "Step forward").click()
    at = [float(address.partition("at=")[2]) for address in (paused, page.url)]
    assert at[1] - at[0] == pytest.approx(0.2, abs=0.01)
    button(page, f"Search for {ada.linked}").click()
    expect(page.locator(".group .card").first).to_have_attribute(
        "data-id", track(filmed, "hall", 0).id
    )
    page.go_back()
    expect(page.locator(".outline")).to_have_count(3)
    page.get_by_label("Position").press("End")
    expect(page).to_have_url(re.compile(f"at={ben.end:.3f}"))
    page.get_by_label("Position").press(",")
    expect(page).to_have_url(re.compile(f"at={ben.end - 0.2:.3f}"))
    button(page, "Play").click()
    expect(page).to_have_url(re.compile(f"at={ben.end:.3f}"))


def test_a_missing_video_says_so(tmp_path, detector, tab):
    gallery, video = Gallery(tmp_path / "site"), film(tmp_path / "a.mp4", abreast([0]), 2)
    gallery.add(video, video=resight.VideoSettings(detector=detector))
    video.unlink()
    with closing(Server(gallery.folder)) as server:
        page = tab(server.address)
        button(page, "Link now").click()
        link(page, "Show the people").click()
        page.locator(".card a").click()
        expect(page.locator(".profile")).to_be_visible()
        page.locator(".card a").click()
        expect(page.locator(".banner")).to_contain_text("a.mp4 is missing")
        has_picture(page.locator(".strip img").first)
    assert gallery.entries()[0].linked


# Search


def test_a_person_is_picked_from_a_whole_frame(filmed, server, tab, frame):
    ada, later = track(filmed, "door", 0), track(filmed, "later", 0)
    page = tab(server.address)
    expect(title(page)).to_have_text("5 people")
    drop(page, frame)
    picture, best = page.locator(".canvas img"), page.locator(".group h2").first
    expect(page.locator(".outline")).to_have_count(2)
    has_picture(picture)
    assert picture.bounding_box()["width"] > 900
    button(page, "Full size").click()
    assert picture.bounding_box()["width"] == pytest.approx(1920, abs=2)
    button(page, "Fit").click()
    button(page, "Search for person 2").press("Enter")
    expect(best).to_have_text(later.linked)
    expect(page.locator("#basis")).to_contain_text("no threshold")

    area = picture.bounding_box()
    scale = area["width"] / 1920
    page.mouse.move(area["x"] + 310 * scale, area["y"] + 210 * scale)
    page.mouse.down()
    page.mouse.move(area["x"] + 500 * scale, area["y"] + 600 * scale, steps=3)
    page.mouse.up()
    expect(best).to_have_text(ada.linked)
    drawn = list(map(int, page.input_value("[name=box]").split(",")))
    assert drawn == pytest.approx([310, 210, 500, 600], abs=5)
    page.select_option("[name=in_camera]", "10")
    expect(page.locator(".group .card")).to_have_count(3)
    page.fill("[name=until]", "2027-01-31T09:04")
    expect(page.locator("#basis")).to_contain_text("No entry fits")
    page.go_back()
    page.reload()
    for own in (page, tab(page.url)):
        expect(own.locator(".group .card")).to_have_count(3)
        expect(own.locator(".chosen")).to_be_visible()
    with page.expect_download() as download:
        link(page, "Export report").click()
    assert download.value.suggested_filename == "matches.html"
    assert page.request.get(download.value.url).text().count("camera 10") == 3
    assert len(filmed) == 7


def test_what_looks_saved_is_saved_and_withdrawing_one_touches_one(filmed, server, tab, portrait):
    calibration = calibrate_pairs(np.linspace(0, 0.7, 2000), np.linspace(0.6, 1, 100), rate=0.01)
    filmed.set_calibration(calibration, filmed.embedder.model.fingerprint)
    ada, again, ben = track(filmed, "door", 0), track(filmed, "hall", 0), track(filmed, "door", 1)
    page = tab(f"{server.address}#/search")
    choose(page, portrait)
    expect(page.locator("#basis")).to_contain_text(
        f"threshold is {calibration.search_threshold(7):.3f}"
    )
    expect(card(page, ada.id).locator(".badge")).to_have_text("same")

    def judge(entry, verdict, pressed, clicks=1):
        button(card(page, entry.id), verdict).click(click_count=clicks)
        expect(button(card(page, entry.id), verdict)).to_have_attribute("aria-pressed", pressed)
        (query,) = (each for each in filmed.entries() if each.track is None)
        return filmed.judged(query.id)

    assert judge(ben, "Reject", "true") == {ben.id: False}
    assert judge(ada, "Confirm", "true", clicks=2) == {ben.id: False, ada.id: True}
    expect(page.locator("#basis")).to_contain_text("1 confirmed match")
    judge(again, "Confirm", "true")
    assert judge(ada, "Confirm", "false") == {ben.id: False, again.id: True}
    server.restart()
    page.reload()
    expect(page.locator("[aria-pressed=true]")).to_have_count(2)
    has_picture(page.locator(".subject .card img"))
    assert judge(ben, "Reject", "false") == {again.id: True}


def test_any_kind_of_picture_has_a_preview_and_junk_a_message(filmed, server, tab, portrait):
    page = tab(f"{server.address}#/search")
    choose(page, filmed.folder / "gallery.json")
    expect(page.get_by_role("alert")).to_contain_text("Cannot read")
    for suffix, width in ((".tiff", 64), (".webp", 60)):
        Image.open(portrait).resize((width, 128)).save(path := portrait.with_suffix(suffix))
        choose(page, path)
        expect(page.locator(".canvas img")).to_have_js_property("naturalWidth", width)
        expect(page.locator(".group h2").first).to_have_text(track(filmed, "door", 0).linked)
    expect(page.get_by_role("alert")).to_have_count(0)


# Review, live, the day, and getting started


def test_review_takes_one_key_for_each_answer(filmed, server, tab):
    pairs = [{track(filmed, clip, slot).id for clip in ("door", "hall")} for slot in (0, 1)]
    filmed.link(threshold=1.0)
    page = tab(f"{server.address}#/review")

    def shown():
        expect(page.locator("main")).to_have_attribute("aria-busy", "false")
        return set(page.locator(".pair > *").evaluate_all("(all) => all.map((e) => e.dataset.id)"))

    def press(key):
        before = shown()
        page.keyboard.press(key)
        expect(page.locator(", ".join(f"[data-id='{id}']" for id in before))).not_to_have_count(2)
        return sorted(before)

    has_picture(page.locator(".pair img").first)
    first = press("s")
    page.go_back()
    expect(card(page, first[0])).to_be_visible()
    assert press("y") == first and set(first) in pairs
    second = press("N")
    server.restart()
    assert (filmed.judged(first[0]), filmed.judged(second[0])) == (
        {first[1]: True},
        {second[1]: False},
    )
    page.keyboard.press("u")
    expect(page.locator("#notice")).to_contain_text("undone")
    assert (sorted(shown()), filmed.judged(second[0])) == (second, {})
    filmed.name(second[:1], "Ada")
    expect(page.locator("#undo")).to_have_text("Undo name")
    shown()
    page.keyboard.press("u")
    expect(page.locator("#notice")).to_contain_text("not an answer of yours")
    assert filmed.person(second[0]).name == "Ada"
    filmed.judge(*second, False)
    expect(page.locator("#notice")).to_contain_text("another pair")


def test_live_shows_each_cameras_state_and_people(filmed, server, tab, detector):
    page, enough = tab(f"{server.address}#/live"), threading.Event()
    expect(title(page)).to_have_text("No camera is watched")
    with Camera([Walk(6, 0.5, 999, 10, 4)]) as camera:
        addresses = {"gate": camera.address(user="admin:hunter2@")}

        def watch():
            with closing(resight.watch(addresses, filmed.folder, detector=detector)) as events:
                next(event for event in events if event.event == "back" and enough.is_set())

        (watching := threading.Thread(target=watch, daemon=True)).start()
        gate = page.locator("[data-camera=gate]")
        expect(gate).to_contain_text("1 person in view")
        expect(gate.locator(".card")).to_contain_text("in view")
        person = gate.locator(".card").get_attribute("data-id")
        camera.mode = "off"
        expect(gate.locator(".badge").first).to_have_text("lost")
        enough.set()
        camera.mode = "sound"
        watching.join()
    server.restart()
    expect(gate.locator(".badge").first).to_have_text("stopped")
    assert filmed.person(person).entries[0].camera == "gate"
    assert not any(b"hunter2" in path.read_bytes() for path in filmed.folder.rglob("*.json"))
    gate.locator(".card a").first.click()
    expect(page.locator(".profile")).to_be_visible()
    page.locator(".card a").first.click()
    expect(page.locator(".banner")).to_contain_text("does not record video")


def test_the_day_has_figures_and_plots(filmed, server, tab):
    page = tab(f"{server.address}#/day")
    figures = page.locator(".figures dd:not(.muted)")
    expect(title(page)).to_contain_text("February 2")
    expect(figures).to_have_text(["1", "1", "0"])
    page.fill("[name=day]", "2027-01-31")
    expect(figures).to_have_text(["4", "6", "0"])
    expect(page.get_by_role("img")).to_have_count(2)
    expect(page.locator("tbody").nth(1).locator("td")).to_have_text(
        ["camera 2", "camera 10", "2", "2", "4.9 min"]
    )
    button(page, "All days").click()
    expect(figures).to_have_text([str(resight.report(filmed).people), "7", "0"])
    filmed.name_person(track(filmed, "door", 0).linked, "Ada")
    page.get_by_label("Without the named").check()
    expect(figures).to_have_text(["4", "5", "0"])


def test_from_an_empty_gallery_to_people(tmp_path, detector, tab):
    with closing(Server(tmp_path / "new", detector=detector)) as server:
        page = tab(server.address, timezone_id="Europe/Oslo")
        expect(page.locator("pre").first).to_contain_text(f"--gallery {tmp_path / 'new'}")
        link(page, "Add a video").click()
        expect(page.locator("form")).to_contain_text("Up to 2 GB")
        choose(page, film(tmp_path / "door.mkv", abreast([0, 1]), 20))
        page.fill("[name=camera]", "Door")
        page.fill("[name=start]", "2027-01-31T10:00")
        button(page, "Upload").dblclick()
        expect(page.locator("progress").first).to_be_visible()
        expect(page.locator(".job")).to_have_text([re.compile("2 track.* of 2 people")])
        expect(page.locator("[name=start]")).to_have_value("")
        link(page, "Show the people").click()
        expect(title(page)).to_have_text("2 people")
        server.restart()
        first = Gallery(tmp_path / "new").people()[0].entries[0]
        assert (first.camera, f"{first.time:%H:%M}") == ("door", "09:00")
        page.goto(f"{server.address}#/add")
        button(page, "Forget…").click()
        expect(page.locator("dialog li")).to_have_count(2)
        button(page, "Forget for good").click()
        expect(page.locator("#summary")).to_have_text("0 entries")
    assert not list(tmp_path.glob("new/uploads/*"))


def test_signing_in_keeps_the_address_and_two_servers_keep_apart(filmed, tab):
    person, tokens = track(filmed, "door", 0).linked, ["a+b пароль", "other"]
    with ExitStack() as stack:
        servers = [stack.enter_context(closing(Server(filmed.folder, token=t))) for t in tokens]
        page = tab(f"{servers[0].address}#/person/{person}")
        for token, shown in (("guess", "not the token"), (tokens[0], person)):
            page.fill("[name=token]", token)
            button(page, "Sign in").click()
            expect(page.locator("body")).to_contain_text(shown)
        page.goto(f"{servers[1].address}?token=other")
        expect(title(page)).to_have_text("5 people")
        assert "token" not in page.url
        page.goto(f"{servers[0].address}#/entry/{track(filmed, 'door', 0).id}")
        expect(page.locator("output")).to_contain_text("9:00:01")


# Keyboards, phones and the dark


def test_a_person_is_named_and_forgotten_by_keyboard_alone(filmed, server, tab):
    page, later = tab(server.address), track(filmed, "later", 0)

    def tab_to(target, key="Enter"):
        expect(target).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("(element) => element === document.activeElement"):
                return page.keyboard.press(key)
        raise AssertionError(f"Tab does not reach {target}")

    tab_to(card(page, later.linked).locator("a"))
    expect(title(page)).to_be_focused()
    tab_to(page.locator("[name=name]"), "E")
    page.keyboard.type("ve\n")
    expect(title(page)).to_have_text("Eve")
    tab_to(button(page, "Forget…"))
    expect(button(page, "Cancel")).to_be_focused()
    tab_to(button(page, "Forget for good"))
    expect(title(page)).to_have_text("4 people")
    assert len(filmed) == 6


def test_every_view_fits_a_phone(filmed, server, tab):
    ada = track(filmed, "door", 0)
    filmed.name_person(ada.linked, "Long" * 40)
    views = {
        "people": ".card",
        f"person/{ada.linked}?merge=1": ".lanes",
        f"entry/{ada.id}?at=1": ".outline",
        f"search?entry={ada.id}": ".group",
        "review": "h1",
        "live": "pre",
        "day?day=all": "table",
        "add": "form",
    }
    page = tab(server.address, **PHONE)
    for view, awaited in views.items():
        page.goto(f"{server.address}#/{view}")
        expect(page.locator(f".view-{re.split('[/?]', view)[0]} {awaited}").first).to_be_visible()
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 390, view


@only_chromium
def test_the_page_follows_light_and_dark(server, tab):
    colours = []
    for scheme in ("light", "dark"):
        body = tab(server.address, color_scheme=scheme).locator("body")
        colours.append(body.evaluate("(body) => getComputedStyle(body).backgroundColor"))
    light, dark = (int(re.search(r"\d+", colour)[0]) for colour in colours)
    assert light > 200 > 50 > dark


@only_chromium
def test_on_a_phone_a_swipe_scrolls_and_results_and_errors_come_into_view(
    filmed, server, tab, frame
):
    page = tab(f"{server.address}#/search", is_mobile=True, **PHONE)
    finger = page.context.new_cdp_session(page)

    def swipe(start, end):
        area = page.locator(".canvas").bounding_box()
        for step in range(11):
            x, y = (a + (b - a) * step / 10 for a, b in zip(start, end))
            point = {"x": area["x"] + x * area["width"], "y": area["y"] + y * area["height"]}
            touch = {"type": "touchMove" if step else "touchStart", "touchPoints": [point]}
            finger.send("Input.dispatchTouchEvent", touch)
        finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    choose(page, frame)
    button(page, "Search for person 1").tap()
    expect(page.locator(".group .card").first).to_be_in_viewport()
    page.evaluate("() => scrollTo(0, 0)")
    button(page, "Draw a box").tap()
    swipe((1500 / 1920, 500 / 1080), (1700 / 1920, 900 / 1080))
    expect(page.locator(".group h2").first).to_have_text(track(filmed, "later", 0).linked)
    page.evaluate("() => scrollTo(0, 0)")
    address = page.url
    swipe((0.5, 0.9), (0.6, 0.1))
    expect(page.locator("html")).not_to_have_js_property("scrollTop", 0)
    assert page.url == address
    choose(page, filmed.folder / "gallery.json")
    expect(page.get_by_role("alert")).to_be_in_viewport()
