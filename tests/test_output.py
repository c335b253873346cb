"""Tables, notes and progress, and what the cache keeps."""

import logging
import os
import sys
import time

from resight.base import cache, progress
from resight.cli.printing import printable, table


def test_tables_fit_the_terminal_and_keep_file_names_whole(monkeypatch, tmp_path):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(tmp_path)
    far = "/mnt/" + "a-long-folder/" * 9 + "door/09.30.00.mp4"
    assert table(("n", "gone", "path"), [(1, None, f"{tmp_path}/a.jpg")]) == "n  path\n1  a.jpg"
    inline = table(("n", "path"), [(1, far)]).splitlines()
    below = table(("name", "time", "path"), [("N" * 200, "t" * 19, far)]).splitlines()
    assert (len(inline), len(below)) == (2, 3)
    for lines in (inline, below):
        assert max(map(len, lines)) <= 80
        assert lines[-1].endswith("/a-long-folder/door/09.30.00.mp4")
    assert below[1].endswith("t" * 19)


def test_a_name_cannot_control_the_terminal():
    assert printable("Ada\x1b[2J\r\u202e\nBen") == "Ada\\x1b[2J\\r\\u202e\nBen"


def test_a_file_name_that_is_not_text_reaches_a_log_file(tmp_path, monkeypatch):
    handler = logging.FileHandler(tmp_path / "log", encoding="utf-8")
    monkeypatch.setattr(progress.logger, "handlers", [handler])
    progress.note_skipped({"caf\udce9\x1b.jpg": "empty"})
    handler.close()
    assert "caf\\udce9\\x1b.jpg: empty" in (tmp_path / "log").read_text()


def test_a_note_is_logged_and_reaches_the_console_once(capsys, caplog, monkeypatch):
    progress.note("100% of one")
    assert (capsys.readouterr().err, caplog.messages) == ("100% of one\n", ["100% of one"])
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(sys.stderr)])
    progress.note("two")
    assert capsys.readouterr().err == "two\n"
    with caplog.at_level("WARNING", "resight"):
        progress.note("three")
        progress.note_skipped({"a.jpg": "it is empty"})
    assert capsys.readouterr().err == "Skipped 1 file(s):\n  a.jpg: it is empty\n"


def test_long_work_shows_its_progress_in_a_log_and_short_work_does_not(capsys, monkeypatch):
    now = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.progress("Embedding", 3600) as advance:
        for now[0] in range(1, 3601):
            advance(1)
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "Embedding: 0%, 1.0 pictures/s, 0:59:50 left"
    assert 15 < len(lines) < 40


def test_the_cache_drops_what_is_unused_or_too_much_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_BYTES", 250)
    ages = {"models/fetched": 99, "own/notes": 99, "made/a/old": 31, "made/a/used": 31}
    ages |= {"made/a/recent": 2, "made/b/over": 3}
    for name, days in ages.items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(100))
        os.utime(path, (time.time() - days * cache.DAY,) * 2)
    assert cache.cache_path("a", "used").exists()
    assert not cache.cache_path("a", "new").exists()
    assert {name for name in ages if not (tmp_path / name).exists()} == {
        "made/a/old",
        "made/b/over",
    }
