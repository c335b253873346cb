"""Everything that needs a GPU: python -m benchmarks.gpu all --data MARKET

Each command runs on a CPU too.
"""

import gc
import json
import platform
import traceback
from typing import Annotated

import torch
import tyro

from benchmarks import agreement
from benchmarks.gpu_jobs import JOBS, Lacking, Setup, start_up
from benchmarks.harness import listening
from resight.base import files
from resight.base.errors import ResightError, first_line, require
from resight.data.checks import scoring_obstacle
from resight.models.devices import pick_device
from resight.workflows.datasets import read_dataset

DONE = "done"


class Results:
    """Each job's rows, which are on disk as soon as they are reported."""

    def __init__(self, setup):
        self.file, self.page = setup.out / "results.json", setup.out / "results.md"
        self.settings = {"data": read_dataset(setup.data).layout, "size": setup.size}
        kept = json.loads(self.file.read_text("utf-8")) if self.file.exists() else {}
        require(
            kept.get("settings", self.settings) == self.settings,
            f"{self.file} is of other data or another size. Choose another --out.",
        )
        self.jobs = kept.get("jobs", {})

    def status(self, name):
        return self.jobs.get(name, {}).get("status", "not run")

    def begin(self, name):
        self.jobs[name] = {"status": "not finished", "device": device_name(), "rows": []}
        self.write()

    def add(self, name, what, result):
        self.jobs[name]["rows"].append([what, result])
        self.write()

    def end(self, name, status):
        self.jobs[name]["status"] = status
        self.write()

    def write(self):
        files.write_json(self.file, {"settings": self.settings, "jobs": self.jobs})
        lines = [
            "Data: {data}. Size: {size}. Scores are rank-1 / mAP:".format(**self.settings),
            "single query, at the last epoch, with no re-ranking.",
            "",
            "| What | Result | On |",
            "| --- | --- | --- |",
        ]
        for name in JOBS:
            job = self.jobs.get(name, {"rows": [], "device": ""})
            unfinished = [] if self.status(name) == DONE else [[f"`{name}`", self.status(name)]]
            for row in job["rows"] + unfinished:
                lines.append(f"| {' | '.join([*row, job['device']])} |")
        files.write(self.page, "\n".join([*lines, ""]))


def device_name():
    device = pick_device(None)
    card = torch.cuda.get_device_name(device) if device.type == "cuda" else None
    return f"{card or f'{platform.machine()} {device.type}'}, PyTorch {torch.__version__}"


def attempt(name, setup, results):
    results.begin(name)
    try:
        with listening(lambda what, result: results.add(name, what, result)):
            JOBS[name](setup)
        results.end(name, DONE)
    except Lacking as option:
        results.end(name, f"not run: it needs {option}")
    except (Exception, agreement.Disagreement) as error:  # the next job may still work
        traceback.print_exc()
        results.end(name, f"failed: {first_line(error).replace('|', '/')}")
    gc.collect()
    torch.cuda.empty_cache()


def run_all(setup: Annotated[Setup, tyro.conf.arg(name="")], only: tuple[str, ...] = ()) -> None:
    """Do every job in order, and write OUT/results.md. The same command again resumes.

    Args:
        only: Do just these of: agreement, video, sr-resnet50, speed, general, bcdnet, sprint,
            best, table, start-up.
    """
    require(set(only) <= set(JOBS), f"The jobs are {', '.join(JOBS)}.")
    for path in (setup.data, *setup.elsewhere):  # a mistake costs least now
        obstacle = scoring_obstacle(read_dataset(path))
        require(not obstacle, f"{path}: {obstacle}")
    require(not setup.video or setup.video.is_file(), f"{setup.video} does not exist.")
    with files.sole_writer(setup.out):
        results, failed = Results(setup), []
        for name in JOBS:
            if results.status(name) == DONE or (only and name not in only):
                continue
            attempt(name, setup, results)
            if results.status(name).startswith("failed"):
                failed.append(name)
            if "agreement" in failed:  # nothing after it could be trusted
                break
    print(f"The table is in {results.page}.")
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}.")


COMMANDS = {
    "all": run_all,
    "agreement": agreement.agreement,
    "video": agreement.video,
    "start-up": start_up,
}

if __name__ == "__main__":
    try:
        tyro.extras.subcommand_cli_from_dict(COMMANDS)
    except ResightError as error:
        raise SystemExit(str(error)) from None
