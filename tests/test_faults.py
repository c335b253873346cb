"""Commands that are killed, run out of disk, or run twice at once lose nothing.

RESIGHT_KILLS sets the number of kills for each command.
"""

import multiprocessing
import os
import random
import shutil
import sys
import time
from importlib import import_module

import pytest

import resight
from resight import Gallery
from resight.cli.main import main

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and resource limits")
KILLS = int(os.environ.get("RESIGHT_KILLS", 2))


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


def test_killed_or_out_of_disk_then_run_again(job, tmp_path):
    command, read = job(tmp_path / "whole")
    before, process = read(), start(command)
    started = time.monotonic()
    process.join()
    duration, after, rng = time.monotonic() - started, read(), random.Random(0)
    assert process.exitcode == 0
    assert after != before
    for attempt in range(KILLS + 1):
        command, read = job(tmp_path / str(attempt))
        process = start(command, file_limit=0 if attempt else 20_000)
        process.join(rng.uniform(0, duration) if attempt else None)
        process.kill()
        process.join()
        assert attempt or process.exitcode == 7
        left = read()
        assert all(left[key] == before[key] for key in before.keys() & after.keys())
        main(list(map(str, command)))
        assert read() == after
        assert len(list((tmp_path / str(attempt)).glob("*.lance"))) <= 1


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
