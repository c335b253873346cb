"""Every command in the README and the docs runs as written, on small stand-ins for its files."""

import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import graphs
import pytest
import timm
import torch
import trees
import uvicorn
from safetensors.torch import save_file
from scenes import abreast, clip, draw, film

import resight
from resight.cli.main import COMMANDS, main
from resight.spec import named
from resight.video import detect

ROOT = Path(__file__).parents[1]
SMALL = "--model.backbone test_resnet --model.last-stride 1 --model.parts.dimensions 32"
SHORTENED = {
    "train": f"{SMALL} --model.input.height 96 --model.input.width 32 --epochs 0.01 --no-evaluate",
    "reproduce": "--rows",
}
RESULTS = {
    "adapt": r"(Wrote|Adapted) site|Wrote own",
    "calibrate": r"Threshold: 0\.\d+\nFalse matches: [01]\.\d+%",
    "compare": r"^0\.\d{4} ",
    "convert": r"Wrote \w+\.safetensors: .*, [1-9]\d* dimensions",
    "data": r"train +72 +12 +2",
    "demo": r"12 people in 35 visits",
    "embed": r"Wrote 204 embeddings",
    "evaluate": r"mAP +[1-9]\d\.\d",
    "explain": r"Wrote explain-grad-cam\.png",
    "export": r"native model: mean (1\.0|0\.9[5-9])",
    "forget": r"(Forgot|Would forget) \d+ entries",
    "index": r"([1-9]\d* (embedded|moved|unchanged)|Nothing to do).* has [1-9]\d* entries",
    "info": r"entries: +[1-9]|parameters: [1-9]",
    "link": r"Linked \d+ tracks\. site has [1-9]\d* people",
    "models": r"general +model +22\.9 +yes",
    "people": r"p1-6b8 |Undid the latest name",
    "report": r"[1-9]\d* people in [1-9]\d* visits",
    "reproduce": r"\d\d\.\d+ / \d\d\.\d+ +not run",
    "search": r"\n1 +(0\.[4-9]|1\.0)\d\d ",
    "serve": r"Open http://127\.0\.0\.1:\d+/",
    "train": r"Wrote runs/[\w-]+/model\.safetensors",
    "watch": r'"event": "connected"(.|\n)*"event": "ended"',
}
"""What each command must print. The walkthroughs' test holds whole outputs to their pages."""


def commands(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    return [shlex.split(line, comments=True) for line in re.findall(r"^resight (.*)", text, re.M)]


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if commands(page)]


@pytest.fixture(scope="module")
def stage(tmp_path_factory, people, small_model):
    folder = tmp_path_factory.mktemp("stage")
    for path in sorted(resight.generate(folder / "set", 26, cameras=2, shots=6).glob("*train/*")):
        person, camera = path.name[:4], f"cam{path.name[6]}"
        for place in (f"crops/{camera}", f"labelled/{person}/{camera}"):
            (folder / place).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / place)
    for name in ("market", "mine", "my-people"):
        (folder / name).symlink_to(people)
    for name, path in zip(("person", "a", "b"), sorted(people.glob("query/*"))):
        shutil.copy(path, folder / f"{name}.jpg")
    draw(abreast([0]), 1, (800, 160)).save(folder / "photo.jpg")
    for crf, name in enumerate(("door", "hall"), 20):
        clip(folder / f"{name}.mp4", range(8), crf=crf)
    for person, name in enumerate(("door", "hall")):
        film(
            folder / f"recordings/{name}/2027-01-31/09/30.00.mp4",
            abreast(range(person, 10)),
            7,
            size=(1080, 160),
        )
    graphs.write_onnx(folder / "osnet.onnx")
    trees.viper(folder / "viper")
    shutil.copytree(ROOT / "examples", folder / "examples")
    save_file(timm.create_model("test_resnet").state_dict(), folder / "imagenet.safetensors")
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_run(page, stage, small_model, detector, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(shutil.copytree(stage, tmp_path / "here", symlinks=True))
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **rest: create(name, **rest))
    monkeypatch.setattr(detect, "_default", lambda: detect._load(str(detector), None, None))
    request.addfinalizer(detect._load.cache_clear)
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_, **__: None)
    if page.name in ("papers.md", "deployment.md"):
        shutil.copytree(small_model, "runs/bcd")
    if page.name in ("search.md", "web.md"):
        shutil.copy(small_model / "model.safetensors", "site.safetensors")
        shutil.move("crops/cam1", "crops/monday")
        resight.Gallery("site").add("a.jpg", person="ada")

    if page.name == "models.md":
        monkeypatch.setitem(named.NAMED, "intel-0277", named.NAMED["compact"])
        resnet = timm.create_model("resnet18", pretrained=False, num_classes=0)
        torch.save({"state_dict": resnet.state_dict()}, "model.pth.tar-60")
    if page.name == "live.md":
        site = re.search(r"```toml\n(.*?)```", page.read_text(encoding="utf-8"), re.S)[1]
        Path("site.toml").write_text(site)
    if page.name == "people.md":
        resight.Gallery("site").add(["door.mp4", "hall.mp4"])

    if page.name == "from-recordings.md":
        resight.Gallery("monday").create()

    for words in commands(page):
        extra = SHORTENED.get(words[0], "")
        extra += " --backbone test_resnet --rounds 1" * ("--backbone" in words)
        extra += " --port 0" * (words[0] == "serve")
        if words[:2] == ["train", "general"]:
            extra = extra.replace("test_resnet", "test_vit") + " --model.dimensions 32"
        if words[0] == "watch":  # files stand in for the cameras
            words = [re.sub(r"=\w+://.*", f"={w.partition('=')[0]}.mp4", w) for w in words]
        shortened = extra.split()
        own = [
            w
            for w, before in zip(words, ["", *words])
            if not {w, before}
            & {option for option in shortened if option.startswith("--") and option != "--rows"}
        ]
        main([*own, *shortened])
        printed = "".join(capsys.readouterr())
        assert re.search(RESULTS[words[0]], printed), (words, printed)
        for option, value in pairwise(words):
            if option in ("--out", "--html", "--csv", "--report", "--mot", "--gallery"):
                assert Path(value).exists(), words


def test_every_command_is_in_the_manual():
    assert {words[0] for page in PAGES for words in commands(page)} == set(COMMANDS)


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        text = page.read_text(encoding="utf-8")
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
                slugs = [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
                assert anchor in slugs, (page, anchor)
