"""Filters on time, what a verdict rests on, and outputs that must not replace other files."""

import shutil

import pytest
from fastapi.testclient import TestClient
from scenes import Walk, film, track_file

import resight
from resight import Filter, Gallery, ResightError, VideoSettings
from resight.cli.main import main
from resight.web.app import create_app


@pytest.fixture(scope="module")
def site(tmp_path_factory, embedder):
    """A track from 08:59:58 to 09:00:02, one that begins at 23:59:30, and one with no time."""
    folder, walks = tmp_path_factory.mktemp("timed"), [Walk(0, 0, 4.1, 10, 10)]
    gallery, tracks = Gallery(folder / "site", embedder), track_file(folder / "t.txt", walks, 5)
    for number, start in enumerate(("2027-01-31T08:59:58", "2027-01-31T23:59:30", None)):
        gallery.add(
            film(folder / f"{number}.mp4", walks, 5, crf=20 + number),
            video=VideoSettings(start, tracks),
        )
    return gallery


@pytest.fixture
def query(people):
    return next(people.glob("query/*"))


@pytest.mark.parametrize(
    ("since", "until", "count"),
    [
        ("2027-01-31T09:00", None, 2), ("2027-01-31T09:00:03", None, 1), (None, "2027-01-31", 2),
        (None, "2027-01-30", 0), (None, "2027-01-31T23:59", 2), (None, "2027-01-31T23:59:29", 1),
        (None, "2027-01-31 08", 1), ("2027-01-31T09:00", "2027-01-31T09:00", 1),
    ],
)  # fmt: skip
def test_times_overlap_and_a_day_or_a_minute_is_whole(site, query, since, until, count):
    found = site.search(query, where=Filter(since=since, until=until))
    assert (len(found), found.searched, found.untimed) == (count, count, 1)


def test_entries_without_a_time_are_counted_in_every_answer(site, query, cli, capsys):
    arguments = "search", query, "--gallery", site.folder, "--since", "2027-01-01"
    assert cli(*arguments)[0]["untimed"] == 1
    main(list(map(str, arguments)))
    assert "1 entries have no known time" in capsys.readouterr().out
    http = TestClient(create_app(site), "http://127.0.0.1")
    assert (
        http.post("/api/search?until=2027-01-31", content=query.read_bytes()).json()["untimed"] == 1
    )
    for year in ("0001", "0999"):
        refused = http.post(f"/api/search?since={year}-01-01T00:00", content=query.read_bytes())
        assert (refused.status_code, "is not a time" in refused.json()["detail"]) == (400, True)


def test_the_threshold_is_shown_with_what_it_depends_on(
    tmp_path, people, embedder, query, cli, capsys
):
    gallery = Gallery(tmp_path / "g", embedder)
    gallery.add(people / "bounding_box_test")
    resight.calibrate(people, gallery=gallery, rate=0.1)
    everything, one = (
        gallery.search(query, where=f) for f in (Filter(), Filter(ids=[gallery.entries()[0].id]))
    )
    assert (everything.searched, one.searched) == (24, 1)
    assert (
        everything.threshold
        > one.threshold
        == pytest.approx(gallery.calibration.threshold, abs=0.01)
    )
    main(
        ["search", str(query), "--gallery", str(gallery.folder), "--html", str(tmp_path / "m.html")]
    )
    for text in (capsys.readouterr().out, (tmp_path / "m.html").read_text()):
        assert f"The threshold is {everything.threshold:.3f}, for 24 entries searched" in text


def test_no_output_replaces_an_input_or_a_file_of_another_kind(
    site, query, tmp_path, people, small_model, cli
):
    picture, model = (
        shutil.copy(query, tmp_path / "q.jpg"),
        shutil.copy(small_model / "model.safetensors", tmp_path),
    )
    table = tmp_path / "mine.csv"
    table.write_text("path,person\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    search, link = ("search", picture, "--gallery", site.folder), ("link", "--gallery", site.folder)
    for arguments in (
        (*search, "--html", picture), (*search, "--csv", picture), (*search, "--csv", table), (*link, "--csv", model),
        ("calibrate", people, "--out", model), ("calibrate", people, "--out", picture),
        ("evaluate", "--data", people, "--model", model, "--report", model),
        ("adapt", people, "--quick", "--out", picture), ("adapt", people, "--quick", "--model", model, "--out", model),
    ):  # fmt: skip
        with pytest.raises(SystemExit, match=r"q\.jpg|mine\.csv|model\.safetensors"):
            cli(*arguments)
    with pytest.raises(ResightError, match="left alone"):
        resight.workflows.search.write_contact_sheet(site, [], picture)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    for _ in range(2):
        cli(*search, "--html", tmp_path / "m.html", "--csv", tmp_path / "m.csv")
