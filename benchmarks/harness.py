"""Every measurement runs in a process of its own, so that its peak memory is its own."""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import numpy as np

import resight

GIGABYTE = 1e9 if sys.platform == "darwin" else 1e9 / 1024
_listeners = []


@contextmanager
def listening(listener):
    """Inside it, the listener also gets what each row says."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def report(what, result, memory=None):
    for listener in _listeners:
        listener(what, result)
    print(f"| {what} | {result} | {f'{memory:.2f} GB' if memory else ''} |", flush=True)


def seconds(work, repeats=1):
    """The shortest of some runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def _with_peak(function, arguments):
    return function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / GIGABYTE


def apart(function, *arguments):
    """The function's result in a new process, and that process's peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, arguments).result()


def _timed(name, arguments, options):
    function = getattr(resight, name)
    return seconds(lambda: function(*arguments, **options))


def call(what, name, /, *arguments, **options):
    """Time one call of the Python API, after its import."""
    took, memory = apart(_timed, name, arguments, options)
    report(f"`{name}()`, {what}", f"{took:.2f} s", memory)


def start(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", "resight", *map(str, arguments)], **options)


def command(what, *arguments, count=None, unit="pictures"):
    """Time a whole `resight` process."""
    started = time.perf_counter()
    process = start(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    said = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    took = time.perf_counter() - started
    if status:
        raise RuntimeError(said.decode())
    rate = f", {count / took:.0f} {unit}/s" if count else ""
    report(f"`resight {arguments[0]}`, {what}", f"{took:.2f} s{rate}", usage.ru_maxrss / GIGABYTE)


def people_vectors(ids, seed=0, size=512):
    """Embeddings shaped like real ones: a decaying spectrum, and noise about each person."""
    spectrum = (1 + np.arange(size, dtype=np.float32)) ** -0.5
    names, local = np.unique(ids, return_inverse=True)
    centres = [np.random.default_rng([0, name]).standard_normal(size, np.float32) for name in names]
    vectors = np.random.default_rng([1, seed]).standard_normal((len(ids), size), np.float32)
    vectors *= 0.9
    vectors += np.array(centres)[local]
    vectors *= spectrum
    vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None]
    # A fixed rotation spreads the spectrum over the axes.
    return (
        vectors @ np.linalg.qr(np.random.default_rng(2).standard_normal((size, size), np.float32)).Q
    )
