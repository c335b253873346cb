"""Commands that are killed, run out of disk, or run twice at once lose nothing.

RESIGHT_KILLS sets the number of kills for each command. RESIGHT_SMALL_DISK names a folder on a small
file system of its own, such as a tmpfs of 32 MB, which a test then fills.
"""

import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest
from scenes import Walk, film

import resight
from resight import Gallery
from resight.base import files
from resight.cli.main import main
from resight.gallery.manifest import read_manifest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and resource limits")
KILLS = int(os.environ.get("RESIGHT_KILLS", 2))
SMALL_DISK = os.environ.get("RESIGHT_SMALL_DISK")


def child(arguments, ready, file_limit):
    import resource

    if arguments[0] in ("index", "forget", "link", "info"):
        import_module("resight.gallery.videos")
        import_module("resight.gallery.run").COMMIT_SECONDS = 0
        import_module("lancedb" if arguments[0] == "info" else "resight.cli.people")
        import_module("resight.gallery.gallery")
        import_module("resight.gallery.pictures").CHUNK = 16
    if file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    ready.set()
    try:
        main(arguments)
    except SystemExit:
        os._exit(7)  # one message, and no traceback


def start(arguments, file_limit=0):
    """Run a command in another process, and return once its imports are done."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["resight.workflows.train", "torch.utils.tensorboard", "pytest"])
    ready = context.Event()
    process = context.Process(target=child, args=(list(map(str, arguments)), ready, file_limit))
    process.start()
    assert ready.wait(120)
    return process


@pytest.fixture(scope="module")
def stored(tmp_path_factory, people, embedder):
    folder = tmp_path_factory.mktemp("stored") / "site"
    Gallery(folder, embedder).add(people / "bounding_box_test")
    return folder


@pytest.fixture(scope="module")
def footage(tmp_path_factory, detector):
    """A folder of clips, and a gallery that has the first two, with a name and a judgement."""
    folder = tmp_path_factory.mktemp("footage")
    for number in range(5):
        walks = [Walk((number + n) % 6, 6 * n, 6 * n + 2, 5, 100) for n in range(4)]
        film(folder / f"in/{number}.mp4", walks, 22, g=20, crf=20 + number)
    gallery = Gallery(folder / "site")
    gallery.add(
        [folder / "in/0.mp4", folder / "in/1.mp4"], video=resight.VideoSettings(detector=detector)
    )
    first, *_, last = sorted(gallery.entries(), key=lambda entry: (entry.path, entry.start))
    gallery.name([first.id], "Ada")
    gallery.judge(first.id, last.id, False)
    return folder


def state(folder):
    """All that a gallery stores of each entry, by where it is from."""
    gallery = Gallery(folder)
    entries = {(e.path, e.start): e for e in gallery.entries()}
    vectors = gallery.vectors([e.id for e in entries.values()]).round(4).tolist()
    crops = gallery.crops(e.id for e in entries.values())
    return {
        key: (e.id, None if e.guess else e.person, gallery.judged(e.id), e.end, vector, crops[e.id])
        for (key, e), vector in zip(entries.items(), vectors)
    }


GALLERY_JOBS = ["index", "index videos", "link", "forget", "forget a track", "migrate"]


@pytest.fixture(params=["train", "adapt", *GALLERY_JOBS])
def job(request, people, small_model, stored, footage, detector):
    """For an output folder: the command, and a function that reads all that it stored."""

    def on_a_gallery(out):
        kind, read = request.param, partial(state, out)
        if kind == "migrate":
            shutil.copytree(Path(__file__).parent / "fixtures/format-1/gallery", out)

            def read_a_copy():  # since reading is what migrates
                with tempfile.TemporaryDirectory() as copy:
                    whole = state(shutil.copytree(out, Path(copy, "g")))
                return whole | {(f"format {read_manifest(out)['format']}",): True}

            return ["info", out], read_a_copy
        shutil.copytree(stored if kind in ("index", "forget") else footage / "site", out)
        if kind == "link":
            return (
                ["link", "--gallery", out],
                lambda: (
                    read()
                    | {
                        (p.id,): [e.id for e in p.entries]
                        for p in Gallery(out).people()
                        if not p.name
                    }
                ),
            )
        command = {
            "index": ["index", people],
            "index videos": ["index", footage / "in", "--detector", detector],
            "forget": ["forget", "--source", min(people.glob("bounding_box_test/*"))],
            "forget a track": [
                "forget",
                "--person",
                Gallery(out).people()[0].id if "track" in kind else "",
            ],
        }[kind]
        return [*command, "--gallery", out], read

    def prepare(out):
        if request.param in GALLERY_JOBS:
            return on_a_gallery(out)
        if request.param == "train":
            small = "--model.backbone test_resnet --model.input.height 32 --model.input.width 16"
            rest = f"{small} --weights random --people 4 --epochs 6 --no-evaluate".split()
            command = ["train", "quick", "--data", people, "--out", out, *rest]
        else:
            command = [
                "adapt",
                people,
                "--quick",
                "--model",
                small_model,
                "--out",
                out / "model.safetensors",
            ]
        done = out / "model.safetensors"
        return (
            command,
            lambda: {"model": resight.read_model(out).fingerprint} if done.exists() else {},
        )

    return prepare


def survives(job, folder, faults):
    """After each fault, what was stored is still there, and the same command finishes the job."""
    command, read = job(folder / "out")
    before, process = read(), start(command)
    started = time.monotonic()
    process.join()
    duration, after = time.monotonic() - started, read()
    assert process.exitcode == 0
    assert after != before
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    for fault in faults:
        shutil.rmtree(folder / "out")
        command, read = job(folder / "out")
        fault(command, duration, size)
        left = read()
        assert all(left[key] in (before[key], after[key]) for key in before.keys() & after.keys())
        main(list(map(str, command)))
        assert read() == after
        assert not list(folder.glob("out/*.lance"))


def test_killed_or_refused_space_then_run_again(job, tmp_path):
    rng = random.Random(0)

    def refuse_space(command, *_):
        process = start(command, file_limit=20_000)
        process.join()
        assert process.exitcode == 7

    def kill(command, duration, _):
        process = start(command)
        process.join(rng.uniform(0, duration))
        process.kill()
        process.join()

    survives(job, tmp_path, [refuse_space, *[kill] * KILLS])


@pytest.mark.skipif(not SMALL_DISK, reason="needs RESIGHT_SMALL_DISK")
def test_a_full_disk_then_run_again(job):
    def fill(share, command, _, size):
        ballast = Path(folder, "ballast")
        ballast.write_bytes(bytes(shutil.disk_usage(folder).free - int(share * size)))
        process = start(command)
        process.join(120)
        process.kill()
        ballast.unlink()
        assert process.exitcode == 7

    with tempfile.TemporaryDirectory(dir=SMALL_DISK) as folder:
        survives(job, Path(folder), [partial(fill, share) for share in (0, 0.01, 0.03)])


def test_writers_and_a_reader_at_once(tmp_path, people, stored):
    site, query = (
        shutil.copytree(stored, tmp_path / "site"),
        min(people.glob("bounding_box_test/*")),
    )
    writers = [start(["index", people, "--gallery", site]) for _ in range(2)]
    writers.append(start(["forget", "--source", query, "--gallery", site]))
    reader = Gallery(site)
    while any(writer.is_alive() for writer in writers):
        assert len(reader.search(query)) == 10
    assert [writer.exitcode for writer in writers] == [0, 0, 0]
    expected = set(map(str, people.rglob("*.jpg"))) - {str(query)}
    assert sorted(entry.path for entry in reader.entries()) == sorted(expected)


def test_naming_while_other_processes_index_videos(tmp_path, footage, detector):
    site = Gallery(shutil.copytree(footage / "site", tmp_path / "site"))
    command = [
        "index",
        footage / "in",
        "--gallery",
        site.folder,
        "--detector",
        detector,
        "--fps",
        10,
    ]
    writers, names, rng = [start(command) for _ in range(2)], {}, random.Random(0)
    while any(writer.is_alive() for writer in writers):
        entry = rng.choice(site.entries()).id
        names[entry] = f"name {rng.random()}"
        site.name([entry], names[entry])
        time.sleep(0.02)
    assert [writer.exitcode for writer in writers] == [0, 0]
    assert len(site) == 20
    assert {e.id: e.person for e in site.entries() if e.id in names} == names


def test_a_killed_writers_partial_file_is_cleared(tmp_path):
    old, recent = (tmp_path / f".m[1].onnx.{pid}.partial" for pid in (1, 2))
    old.touch()
    recent.touch()
    os.utime(old, (0, 0))
    written = files.write(tmp_path / "m[1].onnx", "whole")
    assert set(tmp_path.iterdir()) == {recent, written}
