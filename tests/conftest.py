import json
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings

os.environ["OMP_NUM_THREADS"] = "1"  # a core for each of the two workers
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # which keeps Ray on loopback, on Linux too

import resight
from resight.cli.main import main
from resight.inference.running import Runner
from resight.training.presets import resized_recipe

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["RESIGHT_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["RESIGHT_MIRROR"] = str(tmp_path_factory.mktemp("mirror"))
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """12 people to train on and 6 to test, under a path with a space and an accent."""
    return resight.generate(tmp_path_factory.mktemp("data") / "café people", 18, cameras=2, shots=3)


@pytest.fixture(scope="session")
def tiny():
    def make(name="resnet50", **changes):
        recipe = resized_recipe(resight.recipe(name), "tiny")
        return recipe.changed({"people": 4, "pictures": 2, "epochs": 1} | changes)

    return make


@pytest.fixture(scope="session")
def small_model(tmp_path_factory, people, tiny):
    """The run folder of a small trained model, for tests that need vectors quickly."""
    run = tmp_path_factory.mktemp("small")
    resight.train(tiny(epochs=8), people, run)
    return run


@pytest.fixture(scope="session")
def embedder(small_model):
    return resight.load(small_model)


@pytest.fixture
def crops(tmp_path, people):
    """Four people, a folder each, with four pictures each."""
    for path in sorted((people / "bounding_box_test").iterdir())[:16]:
        folder = tmp_path / "crops" / path.name[:4]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    return tmp_path / "crops"


@pytest.fixture
def cli(capsys):
    """Runs a command with --json, and returns what it printed."""

    def run(*arguments):
        capsys.readouterr()
        main([*map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def python():
    def run(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    """An ONNX file that finds the people of `scenes.film`."""
    import scenes

    return scenes.write_detector(tmp_path_factory.mktemp("detector") / "stage.onnx")


@pytest.fixture(scope="session")
def _filmed(tmp_path_factory, detector):
    import pages

    return pages.make_site(tmp_path_factory.mktemp("filmed"), detector)


@pytest.fixture
def filmed(_filmed, tmp_path):
    """A copy of `pages.make_site`'s gallery."""
    return resight.Gallery(shutil.copytree(_filmed.folder, tmp_path / "site"))


@pytest.fixture
def embedded(monkeypatch):
    """A list that gets an item for each picture that any model embeds."""
    pictures, run = [], Runner.run

    def counting(self, batch, *rest, **options):
        pictures.extend(each for each in batch if each.sizes[0].any())  # but not a blank probe
        return run(self, batch, *rest, **options)

    monkeypatch.setattr(Runner, "run", counting)
    return pictures
