"""Training speed beside a plain loop, and memory on a set too large to hold."""

import os
from importlib import import_module
from importlib.util import find_spec
from unittest.mock import patch

import resight
from benchmarks.harness import apart, call, command, report


def loop(name, recipe, data):
    return getattr(import_module("benchmarks.loops"), name)(recipe, data)


def train(folder, large):
    data = resight.generate(folder / "set", 60)
    recipes = ("resnet50", "sr-resnet50", "bcdnet") if large else ("quick",)
    with patch.dict(os.environ, THP_MEM_ALLOC_ENABLE="0"):  # as in a process without resight
        plain, memory = apart(loop, "plain", recipes[0], data)
        report(f"A plain loop, `{recipes[0]}`", f"{plain:.1f} pictures/s", memory)
        if large and find_spec("fastreid"):
            peer, memory = apart(loop, "fast_reid", recipes[0], data)
            report("fast-reid's ResNet-50 in that loop", f"{peer:.1f} pictures/s", memory)
    for recipe in recipes:
        ours, memory = apart(loop, "ours", recipe, data)
        result = f"{ours:.1f} pictures/s, {ours / plain:.2f} × plain"
        report(f"resight's step, `{recipe}`", result, memory)
    if not large:
        what = "one pass over 480 pictures"
        call(what, "train", "quick", data, folder / "api", epochs=1)
        options = "--data", data, "--out", folder / "run", "--epochs", 1, "--no-evaluate"
        command(what, "train", "quick", *options)


def memory(folder, large):
    """The same files listed under many names, at a size that decodes to 98 kB a picture."""
    count = 1_000_000 if large else 50_000
    data = resight.generate(folder / "set", 126) / "bounding_box_train"
    names = sorted(os.listdir(data))[:1000]
    with (folder / "list.csv").open("w") as table:
        table.write("path,person,split\n")
        for copy in range(count // 1000):
            (folder / str(copy)).symlink_to(data)
            table.writelines(f"{copy}/{name},{copy}-{name[:4]},train\n" for name in names)
    small = "--model.backbone", "test_resnet", "--weights", "random", "--epochs", 640 / count
    what = f"ten steps on {count:,} pictures ({count * 98_304 / 1e9:.0f} GB decoded)"
    command(
        what, "train", "resnet50", "--data", folder / "list.csv", "--out", folder / "run", *small
    )
