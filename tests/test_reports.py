"""Site files, and the report of a day."""

import csv
import shutil
from dataclasses import astuple

import pytest
from scenes import Walk, film, track_file

import resight
from resight import Gallery, ResightError
from resight.reports import attendance
from resight.reports.day import periods
from resight.video.site import read_site

NOON = 1_799_064_000
SITE = """
gallery = "site"

[cameras.Door]
recordings = "door"
ignore = [0.85, 0, 1, 1]
zones."<b>$till$</b>" = [[0, 0], [132, 0], [132, 160], [0, 160]]

[cameras.hall]
recordings = "hall"
"""
DOOR = [
    Walk(0, 0, 10, 20, 20),  # in the zone for 4 s, and in the hall 5 s later
    Walk(1, 1, 4, 250, 10),
    Walk(1, 14, 18, 100, 20),  # back after 10 s
    Walk(2, 0, 20, 375, 0.1),  # ignored
]
HALL = [Walk(0, 15, 19, 30, 20), Walk(3, 12, 19, 250, 10)]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("day")
    for name, walks in (("door", DOOR), ("hall", HALL)):
        video = film(folder / name / "20270104_100000.mp4", walks, 20)
        track_file(video.with_suffix(".txt"), walks, 20)
    (folder / "site.toml").write_text(SITE)
    assert Gallery(folder / "site").add(site=folder / "site.toml").tracks == 5
    return folder


@pytest.fixture
def day(made, tmp_path):
    return shutil.copytree(made, tmp_path / "day")


def test_counts_dwell_times_returns_and_routes(day, cli):
    done = resight.report(day / "site", day / "day.html")
    assert (done.people, done.visits, done.left_out) == (3, 5, 0)
    assert done.stricter >= 3 >= done.looser
    assert [astuple(each)[:5] for each in done.dwell] == [
        ("door", None, 2, 3, 3.9),
        ("door", "<b>$till$</b>", 1, 1, pytest.approx(4, abs=0.1)),
        ("hall", None, 2, 2, 5.4),
    ]
    assert [astuple(each)[:5] for each in done.routes] == [("door", "hall", 1, 1, 5.1)]
    assert [(each.times, each.longest_away) for each in done.came_back] == [(1, 10.1)]
    assert [(each.seen, each.new) for each in done.periods] == [(2, 2), (1, 0), (2, 1), (3, 0)]
    page = (day / "day.html").read_text(encoding="utf-8")
    assert "3 people, 5 visits" in page and page.count('class="plot"') == 2
    assert "&lt;b&gt;$till$" in page and "<b>$till$" not in page
    assert cli("report", "--site", day / "site.toml", "--out", day / "day.html")["people"] == 3


def test_staff_and_stretches_of_time(day, cli):
    site = Gallery(day / "site")
    site.link()
    site.name_person(next(p for p in site.people() if len(p.visits) == 1).id, "=Guard")
    options = "report", "--gallery", site.folder, "--out", day / "day.csv"
    for leaving_out in (["--without", "=Guard"], ["--without-named"]):
        done = cli(*options, *leaving_out)
        assert (done["people"], done["looser"], done["left_out"]) == (2, 2, 1)
        assert "Guard" not in (day / "day.csv").read_text()
    done = cli(*options, "--since", "2027-01-04T10:00:02", "--until", "2027-01-04T10:00:12")
    with (day / "day.csv").open(encoding="utf-8-sig") as stream:
        rows = [(r["name"], r["camera"], bool(r["zone"]), round(float(r["seconds"]))) for r in csv.DictReader(stream)]  # fmt: skip
    assert sorted(rows) == [
        ("", "door", False, 2), ("", "door", False, 8), ("", "door", True, 2), ("'=Guard", "hall", False, 1),
    ]  # fmt: skip
    assert cli(*options, "--in-camera", "hall")["visits"] == 2
    empty = resight.report(site, day / "empty.html", since="2030-01-01")
    assert (empty.people, empty.stricter, empty.periods) == (0, 0, [])


def test_a_visit_is_cut_at_both_ends_of_the_stretch(day):
    done = resight.report(day / "site", since="2027-01-04T10:00:05", until="2027-01-04T10:00:07")
    assert (done.visits, done.first[11:19], done.last[11:19]) == (1, "10:00:05", "10:00:08")
    assert done.dwell[0].longest == pytest.approx(3, abs=0.1)  # the last second is included


def test_the_other_thresholds_show_how_sure_the_count_is(day):
    site = Gallery(day / "site")
    vectors = site.knowledge().vectors
    best, second = sorted((vectors @ vectors.T).ravel().tolist())[-6::-2][:2]  # the true pairs
    site.link(threshold=second - (1 - second) / 10)
    done = resight.report(site)
    assert done.people == 3 and done.stricter > 3
    site.link(threshold=best + (1 - best) / 10)
    done = resight.report(site)
    assert done.people == done.stricter == 5 > done.looser
    assert len(site.people()) == 5


def test_a_glimpse_beside_someone_is_only_in_the_stricter_count(tmp_path):
    walks = [Walk(0, 0, 12, 20, 10), Walk(1, 4, 5, 300, 10), Walk(2, 13, 14, 300, 10)]
    walks += [Walk(3, 7, 9, 380, -100)]  # brief too, but walking by
    track_file(tmp_path / "v.txt", walks, 15)
    Gallery(tmp_path / "g").add(film(tmp_path / "v.mp4", walks, 15))
    done = resight.report(tmp_path / "g", tmp_path / "r.html")
    assert (done.people, done.stricter, done.glimpses, done.untimed_visits) == (3, 4, 1, 3)


def test_routes_and_periods_where_views_overlap():
    def stop(camera, start, seconds):
        return attendance.Stop("p", None, camera, NOON + start, seconds, [], None)

    stops = [stop("a", 0, 100), stop("b", 10, 10), stop("c", 105, 15)]
    assert [astuple(each)[:5] for each in attendance.routes([stops])] == [
        ("a", "b", 1, 1, 0),
        ("a", "c", 1, 1, 5),
    ]
    step, found = periods(stops)
    assert (step, len(found)) == (5, 24)


def test_mistakes(day):
    for options, cause in (
        ({"out": day / "site.toml"}, r"\.html or \.csv"),
        ({"without": ["Nobody"]}, "Nobody has the name"),
        ({"cameras": ["roof"]}, "nothing from camera roof"),
        ({"since": "2027-02-01", "until": "2027-01-01"}, "must come before"),
    ):
        with pytest.raises(ResightError, match=cause):
            resight.report(day / "site", **options)


def test_an_ignored_area_is_remembered_and_can_be_dropped(day, cli):
    assert cli("index", day / "site.toml")["unchanged"] == 2
    assert cli("index", day / "door", "--gallery", day / "site")["unchanged"] == 1
    (day / "site.toml").write_text(SITE.replace("ignore =", "# ignore ="))
    done = cli("index", "--site", day / "site.toml")
    assert (done["unchanged"], done["entries"]) == (1, 6)
    assert cli("index", day / "site.toml")["unchanged"] == 2


def test_a_site_file_serves_watch(tmp_path, detector):
    film(tmp_path / "v.mp4", [Walk(0, 0.5, 4, 20, 20), Walk(1, 0.5, 4, 360, 8)], 4)
    text = f"detector = '{detector}'\n" + SITE.replace('recordings = "door"', 'url = "v.mp4"')
    (tmp_path / "site.toml").write_text(text, encoding="utf-8-sig")
    assert [event.event for event in resight.watch(site=tmp_path / "site.toml")].count(
        "arrived"
    ) == 1
    assert [each.zone for each in resight.report(tmp_path / "site").dwell] == [
        None,
        "<b>$till$</b>",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[cameras.a]\nurl = rtsp://me:hunter2@host", "line 2"),
        ("[cameras.a]\naddress = 'rtsp://me:hunter2@host'", "'address' is not one of url"),
        ("[camera.a]", "'camera' is not one of"),
        ("[cameras]\na = 'rtsp://me:hunter2@host'", "tables"),
        ("[cameras.a]\nzones.b = [0.5, 0.5, 0.2, 0.9]", "a's zone b is"),
        ("[cameras.a]\nignore = [[0, 0], [1, 1]]", "a's ignore is"),
        ("[cameras.cam1]\n[cameras.c01]", "both '1'"),
        ("", "no camera"),
    ],
)
def test_a_wrong_site_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(ResightError, match=cause) as refused:
        read_site(tmp_path / "site.toml")
    assert "hunter2" not in str(refused.value)
