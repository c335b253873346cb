import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import resight
from resight import ResightError
from resight.training.tables import TABLES
from resight.workflows import reproduce as reproducing

EXAMPLE = Path(__file__).parents[1] / "examples" / "own_recipe.py"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


def test_all_tables_are_there():
    names = [
        *(f"bcd-{n}" for n in [*range(1, 9), "k", "beta", "gamma"]),
        *(f"sr-{n}" for n in range(2, 14)),
    ]
    assert list(TABLES) == names
    for table in TABLES.values():
        assert len({(row.recipe, row.multi_query) for row in table.rows}) == len(table.rows)


@pytest.mark.parametrize("table", TABLES)
def test_every_variant_trains_saves_loads_and_is_scored(table, people, runs):
    done = resight.reproduce(table, people, runs, size="tiny", epochs=1)
    assert [row["status"] for row in done.rows] == ["1 seed"] * len(TABLES[table].rows)
    assert all(0 < row["mAP"] <= 100 for row in done.rows)
    assert ("ms_a_picture" in done.rows[0]) == table.startswith("sr")


@pytest.mark.parametrize(
    ("table", "row", "mirrored"), [("bcd-1", "BCD-Net", True), ("sr-2", "SR-ResNet-50", False)]
)
def test_a_rows_score_is_that_of_its_stored_model(table, row, mirrored, people, tmp_path):
    done = resight.reproduce(table, people, tmp_path, size="tiny", epochs=1, rows=[row])
    (model,), data = tmp_path.glob("*/model.safetensors"), resight.read_dataset(people)
    embedder, precisions = resight.load(model, runtime="torch"), []
    query, gallery = (
        embedder.embed([s.path for s in own], flip=mirrored) for own in (data.query, data.gallery)
    )
    for asked, scores in zip(data.query, query @ gallery.T):
        ranked = [data.gallery[n] for n in np.argsort(-scores)]
        others = [s for s in ranked if (s.person, s.camera) != (asked.person, asked.camera)]
        ranks = np.flatnonzero([s.person == asked.person for s in others]) + 1
        precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    (found,) = (each["mAP"] for each in done.rows if each["row"] == row)
    assert found == pytest.approx(100 * np.mean(precisions), abs=0.5)


def test_each_variant_gives_its_own_model(people, runs):
    for table in ("bcd-1", "bcd-2", "bcd-3", "bcd-4", "sr-6", "sr-8", "sr-10"):
        resight.reproduce(table, people, runs, size="tiny", epochs=1)
    paths = [path for path in runs.glob("*/model.safetensors") if path.parent.name[:2] != "1-"]
    assert len({resight.load(path).model.fingerprint for path in paths}) == len(paths) > 20


def test_rows_not_run_say_so_beside_the_papers_figures(people, tmp_path, cli):
    options = "--size", "tiny", "--epochs", 0.5, "--seeds", 0, 1, "--rows", "baseline+"
    rows = cli("reproduce", "bcd-4", "--data", people, "--out", tmp_path, *options)
    assert [(r["status"], r["paper_mAP"]) for r in rows] == [
        ("2 seeds", 87.1),
        ("not run", 88.4),
        ("not run", 88.7),
    ]
    assert rows[0]["mAP_sd"] > 0 and rows[1]["mAP"] is None
    assert "| Hard label | three folders | not run |" in (tmp_path / "bcd-4.md").read_text()
    with (tmp_path / "bcd-4.csv").open() as file:
        assert float(next(csv.DictReader(file))["mAP"]) == rows[0]["mAP"]


def test_a_row_that_finishes_elsewhere_meanwhile_is_shown(people, tmp_path, monkeypatch):
    options, train = dict(size="tiny", epochs=0.1), reproducing.train

    def train_beside_another(*arguments, **rest):
        monkeypatch.undo()
        resight.reproduce("bcd-4", people, tmp_path, rows=["Baseline+"], **options)
        return train(*arguments, **rest)

    monkeypatch.setattr(reproducing, "train", train_beside_another)
    done = resight.reproduce("bcd-4", people, tmp_path, rows=["Hard label"], **options)
    assert [row["status"] for row in done.rows] == ["1 seed", "1 seed", "not run"]


@pytest.mark.parametrize("backbone", ["resnext26ts", "vit_tiny_patch16_224", "no_such_net"])
def test_unsuitable_backbones_are_refused(tiny, backbone):
    with pytest.raises(ResightError, match=r"need a ResNet|timm has no model|no attention block"):
        resight.info(tiny("sr-resnet50", **{"model.backbone": backbone}))


@pytest.mark.parametrize(
    ("backbone", "blocks"), [("resnext50_32x4d", 4), ("resnet18", 2), ("mobilenetv2_050", 3)]
)
def test_sr_plugs_into_other_backbones(tmp_path, people, tiny, backbone, blocks):
    recipe = tiny(
        "sr-resnet50", epochs=0.1, **{"model.backbone": backbone, "model.attention.stages": (2,)}
    )
    model = resight.train(recipe, people, tmp_path)
    assert sum(name.endswith(".balance") for name in model.weights) == blocks
    assert resight.evaluate(resight.load(tmp_path, runtime="torch"), people).queries == 12


def test_own_recipe_works_and_its_model_needs_no_code(tmp_path, people, cli, python):
    small = "--model.backbone", "test_resnet", "--weights", "random", "--epochs", 1
    done = cli("train", f"{EXAMPLE}:recipe", "--data", people, "--out", tmp_path, *small)
    assert done["scores"][str(people)]["queries"] == 12
    assert any("layer3.0.se.gate" in name for name in resight.read_model(tmp_path).weights)
    picture = next(people.glob("query/*"))
    assert python(
        "-m", "resight", "compare", picture, picture, "--model", tmp_path
    ).stdout.startswith("1.0000")


def test_explain_writes_into_the_current_folder(tmp_path, people, tiny, cli, monkeypatch):
    resight.train(tiny("bcdnet"), people, tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    pictures = sorted(people.glob("query/*"))
    always = ["explain-grad-cam.png", "explain-channels.png", "explain-rows.png"]
    assert cli("explain", *pictures[:4], "--model", "run") == [*always, "explain-attention.png"]
    assert Image.open("explain-grad-cam.png").size == pytest.approx((700, 870), abs=1)
    assert cli("explain", *pictures[:2]) == [*always, "explain-pair.png"]
    assert cli("explain", pictures[0]) == always


def test_grad_cam_finds_the_region_that_decides():
    import torch

    from resight.models.network import PooledHead
    from resight.reports.attention_maps import grad_cam

    maps = torch.zeros(1, 2, 4, 2)
    maps[0, 0, 0, 1] = maps[0, 1, 3, 0] = 1
    features = PooledHead(2, "average").eval()(maps.requires_grad_())
    assert np.argwhere(grad_cam(features, torch.tensor([[-1.0, 1]]))[0, 0].numpy()).tolist() == [
        [3, 0]
    ]
