"""Indexing on a Ray cluster of two nodes on this machine."""

import glob
import os
import pickle
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from ray.cluster_utils import Cluster
from scenes import abreast, film

from resight import Gallery
from resight.video.recording import UnreadableVideo


@pytest.fixture(scope="module")
def cluster():
    node = {"num_cpus": 1, "object_store_memory": 10**8, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    cluster.add_node(**node)
    yield cluster
    cluster.shutdown()


def target(link):
    try:
        return os.readlink(link)
    except OSError:  # it has been closed
        return ""


def kill_a_reader(clips, killed, done):
    """The first process besides this one that has a clip open."""
    while not done.wait(0.05):
        for link in map(Path, glob.glob("/proc/[0-9]*/fd/*")):
            process = int(link.parts[2])
            if process != os.getpid() and target(link).startswith(str(clips)):
                os.kill(process, signal.SIGKILL)
                killed.append(process)
                return


def content(gallery):
    gallery.link()
    entries = sorted(gallery.entries(), key=lambda entry: entry.id)
    ids = [entry.id for entry in entries]
    boxes = {id: trail.boxes.tolist() for id, trail in gallery.trails(ids).items()}
    return (entries, gallery.crops(ids), boxes), gallery.vectors(ids)


def test_a_cluster_that_is_not_there_is_refused(tmp_path, cli):
    video = film(tmp_path / "v.mp4", abreast([0]), 1)
    with pytest.raises(SystemExit, match=r"Cannot reach Ray at 127\.0\.0\.1:1.*does not answer"):
        cli("index", video, "--gallery", tmp_path / "g", "--ray", "127.0.0.1:1")


def test_a_workers_refusal_comes_back_whole():
    error = pickle.loads(pickle.dumps(UnreadableVideo("v.mp4", "it is cut off")))
    assert (str(error), error.reason) == ("Cannot read v.mp4: it is cut off.", "it is cut off")


def test_two_nodes_give_what_one_process_does_though_a_worker_dies(
    tmp_path, cluster, detector, cli
):
    clips = tmp_path / "clips"
    for number in range(5):
        film(clips / f"door/2027010410{number}000.mp4", abreast(range(number, number + 3)), 8)
    (clips / "door/junk.mp4").write_text("junk")
    options = "index", clips, "--detector", detector, "--gallery"
    alone = cli(*options, tmp_path / "alone")
    killed, done = [], threading.Event()
    threading.Thread(target=kill_a_reader, args=(clips, killed, done)).start()
    try:
        assert cli(*options, tmp_path / "shared", "--ray", cluster.address) == alone
    finally:
        done.set()
    assert killed and alone["tracks"] == 15
    (ours, our_vectors), (theirs, their_vectors) = (
        content(Gallery(tmp_path / name)) for name in ("alone", "shared")
    )
    assert ours == theirs
    np.testing.assert_array_equal(our_vectors, their_vectors)
