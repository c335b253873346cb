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

import resight
from resight import Gallery
from resight.base import files
from resight.cli.main import main

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and resource limits")
KILLS = int(os.environ.get("RESIGHT_KILLS", 2))
SMALL_DISK = os.environ.get("RESIGHT_SMALL_DISK")


def child(arguments, ready, file_limit):
    import resource

    if arguments[0] in ("index", "forget"):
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


@pytest.fixture(params=["train", "index", "adapt", "forget"])
def job(request, people, small_model, stored):
    """For an output folder: the command, and a function that reads all that it stored."""

    def prepare(out):
        def entries():
            gallery = Gallery(out)
            ids = sorted(entry.id for entry in gallery.entries())
            return dict(zip(ids, gallery.vectors(ids).round(4).tolist()))

        if request.param == "train":
            small = "--model.backbone test_resnet --model.input.height 32 --model.input.width 16"
            rest = f"{small} --weights random --people 4 --epochs 6 --no-evaluate".split()
            command = ["train", "quick", "--data", people, "--out", out, *rest]
        elif request.param == "adapt":
            command = [
                "adapt",
                people,
                "--quick",
                "--model",
                small_model,
                "--out",
                out / "model.safetensors",
            ]
        else:
            shutil.copytree(stored, out)
            if request.param == "index":
                return ["index", people, "--gallery", out], entries
            return [
                "forget",
                "--source",
                min(people.glob("bounding_box_test/*")),
                "--gallery",
                out,
            ], entries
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
        assert all(left[key] == before[key] for key in before.keys() & after.keys())
        main(list(map(str, command)))
        assert read() == after
        assert len(list(folder.glob("out/*.lance"))) <= 1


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


def test_a_killed_writers_partial_file_is_cleared(tmp_path):
    old, recent = (tmp_path / f".m[1].onnx.{pid}.partial" for pid in (1, 2))
    old.touch()
    recent.touch()
    os.utime(old, (0, 0))
    written = files.write(tmp_path / "m[1].onnx", "whole")
    assert set(tmp_path.iterdir()) == {recent, written}
