"""`python -m benchmarks.gpu`, on a CPU."""

import json
from importlib import import_module
from pathlib import Path

import pytest
from scenes import abreast, film

from resight import ResightError
from resight.training.step import Replayed, Step

ROOT = Path(__file__).parents[1]


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return import_module("benchmarks.gpu")


def test_the_whole_list_runs_at_tiny_size(gpu, tmp_path, people, detector, monkeypatch):
    monkeypatch.setattr("resight.workflows.train._graph", lambda *_: None)  # tracing takes seconds
    video = film(tmp_path / "door.mp4", abreast(range(2)), 1.2)
    options = "--data", people, "--elsewhere", people, "--video", video, "--detector", detector
    arguments = map(str, ("all", *options, "--out", tmp_path, "--size", "tiny"))
    gpu.tyro.extras.subcommand_cli_from_dict(gpu.COMMANDS, args=list(arguments))
    jobs = json.loads((tmp_path / "results.json").read_text())["jobs"]
    assert {name: len(job["rows"]) for name, job in jobs.items() if job["status"] == "done"} == {
        "agreement": 18,
        "video": 1,
        "sr-resnet50": 2,
        "speed": 4,
        "general": 3,
        "bcdnet": 1,
        "sprint": 1,
        "best": 1,
        "table": 4,
        "start-up": 2,
    }
    assert (tmp_path / "results.md").read_text(encoding="utf-8").count("cpu, PyTorch") == 37


def test_results_are_kept_as_they_come_and_the_list_resumes(gpu, tmp_path, people, monkeypatch):
    ran, faults = [], {"speed": RuntimeError("no luck"), "best": KeyboardInterrupt()}

    def job(name):
        def run(setup):
            ran.append(name)
            gpu.agreement.report(name, "measured")
            if name in faults:
                raise faults.pop(name)

        return run

    for name in set(gpu.JOBS) - {"video"}:
        monkeypatch.setitem(gpu.JOBS, name, job(name))
    setup, page = gpu.Setup(people, tmp_path), tmp_path / "results.md"
    with pytest.raises(KeyboardInterrupt):
        gpu.run_all(setup)
    for row in (
        "`video` | not run: it needs --video",
        "`speed` | failed: no luck",
        "best | measured",
        "`best` | not finished",
        "`table` | not run",
    ):
        assert f"| {row} |" in page.read_text()
    ran.clear()
    gpu.run_all(setup)
    assert ran == ["speed", "best", "table", "start-up"]
    assert page.read_text().count("measured") == 9
    with pytest.raises(ResightError, match="another size"):
        gpu.run_all(gpu.Setup(people, tmp_path, size="tiny"))

    ran.clear()
    faults["agreement"] = gpu.agreement.Disagreement("too far")
    with pytest.raises(SystemExit, match="Failed: agreement"):
        gpu.run_all(gpu.Setup(people, tmp_path / "other"))
    assert ran == ["agreement"]


def test_agreement_fails_when_no_step_does_anything(gpu, people, tiny):
    with pytest.raises(SystemExit, match="leaves the weights as they were"):
        gpu.agreement.check_steps("idle", tiny(lr=0), people)


@pytest.mark.parametrize("stuck_at", [0, 0.1])
def test_agreement_fails_when_a_replayed_step_keeps_one_rate(
    gpu, people, tiny, monkeypatch, stuck_at
):
    call, steps = Step.__call__, []

    def replayed(step, pixels, labels, draws, rate):
        steps.append(step)
        is_stuck = step is not steps[0] and steps.count(step) > Replayed.PLAIN_RUNS
        return call(step, pixels, labels, draws, stuck_at if is_stuck else rate)

    monkeypatch.setattr(Step, "__call__", replayed)
    with pytest.raises(SystemExit, match="graphed against eager: the gap in the steps' lengths"):
        gpu.agreement.check_steps("stuck", tiny(lr=1e-4), people)
