"""Transformers as backbones, and the parts of the recipe `general`."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import resight
from resight import ResightError
from resight.data.pictures import resized
from resight.inference.model_graphs import with_int8
from resight.models.network import Network, load_network
from resight.training import loop
from resight.training.contrast import Centres, contrast_loss
from resight.training.objective import Supervised
from resight.training.packing import packed
from resight.training.sampler import look_alike_batches
from resight.training.step import make_optimizer

SMALL = resight.recipe("general").changed(
    {"model.backbone": "test_vit", "model.input.height": 96, "model.input.width": 32}
    | {"model.dimensions": 48, "weights": "random", "people": 8, "lr": 2e-3, "epochs": 2}
)


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    return resight.generate(tmp_path_factory.mktemp("crowd"), 60, cameras=2, shots=4)


@pytest.fixture(scope="module")
def learnt(crowd, tmp_path_factory):
    return resight.train(SMALL, crowd, tmp_path_factory.mktemp("run"), epochs=12, blend=0)


def test_the_recipe_learns(crowd, learnt, tmp_path):
    before = resight.evaluate(resight.train(SMALL, crowd, tmp_path, epochs=0), crowd)
    assert resight.evaluate(learnt, crowd).mAP > before.mAP + 0.15
    assert resight.load(learnt).embed(next(crowd.glob("query/*"))).shape == (1, 48)


def test_a_transformer_in_int8_packed_and_explained(crowd, learnt, tmp_path):
    paths = sorted(crowd.glob("query/*"))
    pixels = np.stack([resized(path, (96, 32)) for path in paths])
    exact = resight.load(learnt, runtime="torch").embed(paths)
    small = replace(learnt, weights=packed(load_network(learnt), [torch.tensor(pixels)]))
    file = with_int8(small, pixels).save(tmp_path / "small")
    assert file.stat().st_size < learnt.save(tmp_path / "full").stat().st_size / 2
    assert resight.load(file).precision == "int8"
    assert np.vecdot(resight.load(file).embed(paths), exact).min() > 0.99
    drawn = resight.explain(paths[:2], file, tmp_path)
    assert {path.stem for path in drawn} >= {"explain-grad-cam", "explain-pair"}
    adapted = resight.adapt(crowd, tmp_path / "adapted", file, rounds=1).model
    assert (adapted.dimensions, resight.load(adapted).precision) == (48, "int8")
    assert (tmp_path / "adapted").stat().st_size < 1.2 * file.stat().st_size


@pytest.mark.parametrize("name", ["general", "resnet50"])
def test_a_blend_lies_between_the_start_and_the_end(people, tmp_path, tiny, name):
    recipe = replace(SMALL, blend=0) if name == "general" else tiny()
    start, end, blended = (
        resight.train(recipe, people, tmp_path / str(number), **changes).weights
        for number, changes in enumerate(({"epochs": 0}, {}, {"blend": 0.25}))
    )
    key = (
        "backbone.blocks.2.mlp.fc1.weight"
        if name == "general"
        else "backbone.layer1.0.conv1.weight"
    )
    assert np.abs(end[key] - start[key]).max() > 1e-3
    np.testing.assert_allclose(blended[key], 0.75 * end[key] + 0.25 * start[key], atol=1e-6)
    assert not np.allclose(blended["head.neck.running_var"], end["head.neck.running_var"])


def test_a_run_resumes_exactly(crowd, tmp_path, monkeypatch):
    whole, save = resight.train(SMALL, crowd, tmp_path / "whole"), loop.save_checkpoint

    def stop_in_the_second_pass(path, step, *rest):
        save(path, step, *rest)
        if step > 22:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SHARE", 1e9)
        patch.setattr(loop, "save_checkpoint", stop_in_the_second_pass)
        resight.train(SMALL, crowd, tmp_path / "stopped")
    assert resight.train(SMALL, crowd, tmp_path / "stopped").fingerprint == whole.fingerprint


def test_earlier_blocks_learn_more_slowly():
    recipe = replace(SMALL, layer_decay=0.5, lr=1)
    objective = Supervised(Network(recipe.model), recipe, 10)
    groups = make_optimizer(objective, recipe, torch.device("cpu")).param_groups
    rates = {parameter: group["peak"] for group in groups for parameter in group["params"]}
    backbone = objective.network.backbone
    assert [rates[block.mlp.fc2.bias] for block in backbone.blocks[-3:]] == [0.125, 0.25, 0.5]
    assert rates[backbone.norm.weight] == 1
    assert backbone.pos_embed not in rates and backbone.patch_embed.proj.weight not in rates


def test_batches_hold_look_alikes_of_one_set_from_two_cameras():
    labels, cameras = np.repeat(np.arange(60), 6), np.tile([0, 0, 0, 0, 0, 1], 60)
    sets, rng = np.arange(60) // 30, np.random.default_rng(0)
    centres = Centres(60, 20, 1)
    centres.vectors += torch.eye(20).repeat_interleave(3, dim=0)  # people come in threes
    neighbours = centres.look_alikes(sets, 1)
    assert (neighbours[:, :2] // 3 == np.arange(60)[:, None] // 3).all()
    for batch in look_alike_batches(labels, cameras, sets, neighbours[:, :2], (30, 9, 2), 2, rng):
        first, second = batch.reshape(9, 2).T
        assert (labels[first] == labels[second]).all() and (cameras[first] != cameras[second]).all()
        assert len(set(labels[first])) == 9 and len(set(labels[first] // 3)) == 3
        assert len(set(sets[labels[first]])) == 1


def test_the_losses_of_contrast():
    embeddings, labels = torch.eye(3).repeat_interleave(2, dim=0), torch.tensor([3, 3, 4, 4, 5, 5])
    assert contrast_loss(embeddings, labels) < 1e-4
    assert contrast_loss(torch.ones(6, 1), labels) == pytest.approx(np.log(5))
    centres = Centres(3, 3, 2)
    assert centres(embeddings, labels) == pytest.approx(np.log(3), abs=1e-3)
    assert centres(embeddings, labels) < 1e-4
    assert centres(embeddings, labels - 3) == pytest.approx(np.log(3), abs=1e-3)  # other people


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model.input.height": 100}, "multiples of that"),
        ({"model.attention.block": "sr"}, "no attention block"),
        ({"model.dimensions": 999}, "at most"),
        ({"losses.identity": 1}, "recolour 0"),
    ],
)
def test_settings_that_cannot_work_are_refused(people, tmp_path, changes, cause):
    with pytest.raises(ResightError, match=cause):
        resight.train(SMALL.changed(changes), people, tmp_path)
