"""The walkthroughs print what they show, and the reference's examples give what they say."""

import doctest
import os
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import resight
from resight.cli.main import main

ROOT = Path(__file__).parents[1]
MAKER = runpy.run_path(ROOT / "docs/make_reference.py")
CALLS = dict(
    call for name in " ".join(MAKER["SECTIONS"].values()).split() for call in MAKER["calls"](name)
)


def steps(page):
    """Each command of the page's console blocks, and what it is shown to print."""
    blocks = re.findall(r"```console\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
    return [
        step.partition("\n")[::2] for step in re.split(r"^\$ ", "".join(blocks), flags=re.M)[1:]
    ]


def fits(printed, shown):
    """An ellipsis stands for any text within a line, and alone on its line for any lines."""
    lines = (
        r"(.*\n)*?" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + "\n"
        for line in shown.splitlines()
    )
    return re.fullmatch("".join(lines), printed)


@pytest.mark.parametrize("page", ["from-recordings.md", "own-tracker.md", "paper-row.md"])
def test_a_walkthrough_prints_what_it_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys, "stderr", sys.stdout)
    shutil.copytree(ROOT / "examples", "examples")
    own = steps(ROOT / "docs" / page)
    assert len(own) > 3
    for command, shown in own:
        match shlex.split(command):
            case ["resight", *words]:
                main(words)
            case ["cd", folder]:
                os.chdir(folder)
            case ["python", "-c", code]:
                exec(code, {})
            case ["python", *words]:
                monkeypatch.setattr(sys, "argv", words)
                runpy.run_path(words[0])
        printed = capsys.readouterr().out
        assert fits(printed, shown), f"{command}\n{printed}"


def test_the_reference_is_up_to_date_and_has_every_public_call():
    assert MAKER["PAGE"].read_text(encoding="utf-8") == MAKER["reference"]()
    only_returned = {"Model", "Person", "Embedder", "Recipe", "ResightError"}
    assert set(dir(resight)) - CALLS.keys() == only_returned


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    resight.demo_site(folder)
    shutil.copytree(folder / "site", folder / "untouched")
    return folder


@pytest.mark.parametrize("name", [name for name in CALLS if "+SKIP" not in CALLS[name].__doc__])
def test_an_example_gives_what_it_says(name, demo, monkeypatch):
    monkeypatch.chdir(demo)
    shutil.rmtree("site")
    shutil.copytree("untouched", "site")
    names = {each: getattr(resight, each) for each in dir(resight)}
    setup = re.search(r"```python\n(.*?)```", MAKER["HEAD"], re.S)[1]
    exec(setup if '"people' in CALLS[name].__doc__ else setup.partition('generate("')[0], names)
    example = doctest.DocTestParser().get_doctest(
        MAKER["parts"](CALLS[name])[2], names, name, None, 0
    )
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed
