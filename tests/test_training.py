import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import resight
from resight import ResightError
from resight.base import files
from resight.models.network import load_network
from resight.training import loop, supervised
from resight.training.augment import DRAWS, augment
from resight.training.presets import resized_recipe
from resight.training.recipe import Augment, Losses
from resight.training.sampler import identity_batches
from resight.training.step import Step


def test_papers_costs(cli):
    assert cli("info", "resnet50")["macs"] == 4_053_270_528
    assert cli("info", "sr-resnet50")["macs"] == pytest.approx(4.105e9, abs=5e6)
    wide = resight.recipe("sr-resnet50", {"model.attention.sr.reduction": 1})
    assert resight.info(wide)["macs"] == pytest.approx(4.219e9, abs=5e6)


def test_papers_schedules():
    rates = [resight.recipe("sr-resnet50").rate(s, 24_000) for s in (0, 2000, 7999, 8000, 18_000)]
    assert rates == pytest.approx([0.1, 1, 1, 0.1, 0.01])
    steps = 0, 500, 19_999, 20_000, 40_000, 60_000
    rates = [resight.recipe("bcdnet").rate(step, 70_000) for step in steps]
    assert rates == pytest.approx([0.1, 1, 1, 0.1, 0.01, 0.001])


@pytest.mark.parametrize(("ide", "firsts"), [(0, {".": 0.1}), (1, {"ide": 0.1, ".": 1})])
def test_bcdnet_warms_up_once_with_or_without_an_ide_start(
    tmp_path, people, monkeypatch, ide, firsts
):
    found = {}

    def fit(objective, recipe, *rest):
        found[str(rest[-1].relative_to(tmp_path))] = recipe.rate(0, 94_000)
        assert objective.classifiers.bias.requires_grad

    monkeypatch.setattr(supervised, "fit", fit)
    monkeypatch.setattr("resight.workflows.train._graph", lambda *_: None)
    small = {"model.backbone": "test_resnet", "model.parts.dimensions": 32, "weights": "random"}
    resight.train(resight.recipe("bcdnet", small), people, tmp_path, ide=ide)
    assert found == pytest.approx(firsts)


def test_bcdnets_head_starts_at_the_size_that_reached_its_published_score():
    from resight.models.bcd import PartsHead

    head = PartsHead(2048, resight.recipe("bcdnet").model.parts)
    sizes = [each.std().item() for each in head.parameters() if each.ndim == 4]
    assert sizes == pytest.approx([0.125, 0.088, 0.0625, 0.0625], rel=0.02)


def test_blocks_that_start_at_random_are_neither_frozen_nor_blended(
    tmp_path, people, tiny, monkeypatch
):
    import timm
    from safetensors.torch import save_file

    monkeypatch.setattr("resight.workflows.train._graph", lambda *_: None)
    start = timm.create_model("test_resnet", zero_init_last=False).state_dict()
    save_file(start, tmp_path / "start.safetensors")
    recipe = tiny("sr-resnet50", weights=str(tmp_path / "start.safetensors"), frozen=1, blend=1)
    weights = resight.train(recipe, people, tmp_path / "a").weights
    balance = "backbone.layer1.0.se.balance"
    assert weights[balance].any()
    for name in ("layer1.0.conv1.weight", "layer2.0.conv1.weight"):
        assert np.array_equal(weights[f"backbone.{name}"], start[name])
    tuned = resight.train(recipe, people, tmp_path / "b", init=str(tmp_path / "a"), blend=0)
    assert np.array_equal(tuned.weights[balance], weights[balance])


@given(st.lists(st.integers(1, 9), min_size=2, max_size=12), st.integers(1, 5), st.integers(0, 99))
def test_batches_are_full_and_hold_distinct_people(sizes, pictures, seed):
    rng = np.random.default_rng(seed)
    labels, people = rng.permutation(np.repeat(range(len(sizes)), sizes)), min(3, len(sizes))
    for batch in identity_batches(labels, people, pictures, 20, rng).reshape(20, people, pictures):
        assert (labels[batch] == labels[batch[:, :1]]).all()
        assert len(set(labels[batch[:, 0]])) == people
        assert [len(set(own)) for own in batch] == [
            min(pictures, sizes[labels[own[0]]]) for own in batch
        ]


def test_augmentation_by_hand():
    pixels = torch.arange(1, 61, dtype=torch.uint8).reshape(1, 5, 4, 3)
    draws, fill = torch.zeros(1, DRAWS), torch.full((3,), -1.0)
    assert torch.equal(augment(pixels, draws, Augment(1, (0, 0), 0), fill), pixels.flip(2).float())
    moved = augment(pixels, draws, Augment(0, (0.2, 0), 0), fill)
    assert torch.equal(moved[:, 1:], pixels[:, :-1].float()) and not moved[:, 0].any()
    many = torch.ones(400, 64, 32, 3, dtype=torch.uint8)
    draws = torch.rand(400, DRAWS, generator=torch.Generator().manual_seed(0))
    erased = (augment(many, draws, Augment(), fill) < 0).float().mean((1, 2, 3))
    assert 0.4 < (erased > 0).float().mean() < 0.6 and erased.max() < 0.37


def interrupt_at(monkeypatch, last):
    original, calls = Step.__call__, []

    def counted(*arguments):
        calls.append(1)
        if len(calls) == last:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(Step, "__call__", counted)


@pytest.mark.parametrize(
    ("name", "changes"), [("sr-resnet50", {}), ("bcdnet", {"optimizer": "sgd", "ide": 0.25})]
)
def test_resumed_run_equals_an_unbroken_one(
    tmp_path, people, tiny, monkeypatch, capsys, name, changes
):
    recipe = tiny(name, epochs=4, schedule="steps", drops=(0.6,), **changes)
    whole = resight.train(recipe, people, tmp_path / "whole")
    monkeypatch.setattr(loop, "CHECKPOINT_SHARE", 1e9)
    interrupt_at(monkeypatch, 23)
    with pytest.raises(KeyboardInterrupt):
        resight.train(recipe, people, tmp_path / "broken")
    assert resight.train(recipe, people, tmp_path / "broken").fingerprint == whole.fingerprint
    assert "Resuming from step" in capsys.readouterr().err
    curves = EventAccumulator(str(tmp_path / "whole/curves")).Reload()
    assert {"loss/identity", "loss/triplet", "lr"} <= set(curves.Tags()["scalars"])


def test_seed_decides_the_weights_however_pictures_are_held(tmp_path, people, tiny):
    first = resight.train(tiny(), people, tmp_path / "a").fingerprint
    assert resight.train(tiny(), people, tmp_path / "b", memory=0).fingerprint == first
    assert resight.train(tiny(seed=1), people, tmp_path / "c").fingerprint != first


def test_a_run_is_never_overwritten(small_model, people, tiny, tmp_path):
    before = resight.read_model(small_model).fingerprint
    assert resight.train(tiny(epochs=8), people, small_model).fingerprint == before
    with pytest.raises(ResightError, match="epochs was 8 and is now 9"):
        resight.train(tiny(epochs=9), people, small_model)
    shutil.copy(small_model / "model.safetensors", tmp_path)
    with pytest.raises(ResightError, match="already holds a model"):
        resight.train(tiny(), people, tmp_path)
    with files.sole_writer(tmp_path / "busy"), pytest.raises(ResightError, match="Another process"):
        resight.train(tiny(), people, tmp_path / "busy")


def test_two_sets_with_the_same_ids_and_few_pictures(tmp_path, people, tiny, capsys):
    sources = sorted((people / "bounding_box_train").iterdir())
    for name in "ab":
        for person, count in ((3, 1), (17, 2), (9000, 9)):
            (tmp_path / name / str(person)).mkdir(parents=True)
            for _ in range(count):
                shutil.copy(sources.pop(), tmp_path / name / str(person))
    (tmp_path / "a/17/cut.jpg").write_bytes(b"\xff\xd8")
    sets = [tmp_path / "a", tmp_path / "b"]
    model = resight.train(tiny(people=16, pictures=4), sets, tmp_path / "run")
    assert model.classifier.shape[1] == 6
    said = capsys.readouterr().err
    assert "a batch takes 6, not 16" in said
    assert said.index("cut.jpg") < said.index("Pass 1")
    with pytest.raises(ResightError, match="people must be from 2"):
        tiny(people=1)


def test_nan_stops_the_run_and_keeps_the_checkpoint(tmp_path, people, tiny):
    calls = []

    def poison(features, labels):
        calls.append(1)
        return {"mine": features.metric.mean() * (torch.nan if len(calls) == 12 else 0)}

    recipe = tiny(epochs=3, extra_losses=poison)
    with pytest.raises(ResightError, match="The mine loss became nan at step 12"):
        resight.train(recipe, people, tmp_path)
    assert (tmp_path / "checkpoint.safetensors").exists()
    model = resight.train(recipe, people, tmp_path)
    assert all(np.isfinite(value).all() for value in model.weights.values())


def test_fine_tuning_and_distilling_inherit_terms(tmp_path, people, tiny):
    built_in = "compact"
    tuned = resight.train(tiny(epochs=0.1, lr=1e-6), people, tmp_path / "tuned", init=built_in)
    name = "backbone.layer4.1.conv2.weight"
    np.testing.assert_allclose(
        tuned.weights[name], resight.read_model(built_in).weights[name], atol=1e-5
    )
    pupil = resight.train(tiny("compact", epochs=0.1), people, tmp_path / "pupil", teacher=built_in)
    assert tuned.terms == pupil.terms == ("Research use only: trained on Market-1501.",)


@pytest.mark.parametrize(("options", "rate"), [((), 7e-4), (("--lr", 3e-3), 3e-3)])
def test_quick_fine_tunes_a_resnet_at_a_lower_rate(
    tmp_path, people, small_model, cli, options, rate
):
    where = "--data", people, "--out", tmp_path, "--init", small_model
    cli("train", "quick", *where, "--epochs", 0.1, "--no-evaluate", *options)
    assert json.loads((tmp_path / "settings.json").read_text())["recipe"]["lr"] == rate
    assert resight.recipe("quick", {"init": "a MobileNet"}).peak_lr == 3e-3


def test_backbone_weights_from_a_file(tmp_path, people, tiny, small_model):
    from safetensors.numpy import save_file

    trained = resight.read_model(small_model).weights
    weights = {name.removeprefix("backbone."): value for name, value in trained.items()}
    save_file(weights, tmp_path / "whole.safetensors")
    recipe = tiny(weights=str(tmp_path / "whole.safetensors"), frozen=1)
    model = resight.train(recipe, people, tmp_path / "a")
    for stage, kept in (("layer1", True), ("layer2", False)):
        name = f"backbone.{stage}.0.conv1.weight"
        assert np.array_equal(model.weights[name], trained[name]) == kept
    del weights["layer2.0.conv1.weight"]
    save_file(weights, tmp_path / "part.safetensors")
    with pytest.raises(ResightError, match=r"layer2\.0\.conv1\.weight"):
        resight.train(tiny(weights=str(tmp_path / "part.safetensors")), people, tmp_path / "b")


def test_a_step_compiles_as_one_graph(tiny):
    """What the GPU path compiles must hold nothing that waits for the device."""
    from resight.models.network import Network
    from resight.training.objective import Supervised

    recipe = tiny(
        "bcdnet",
        **{"model.attention.block": "sr", "model.attention.stages": (2,), "augment.jitter": 0.1},
    )
    step = Step(Supervised(Network(recipe.model), recipe, 4), recipe, torch.device("cpu"), 1)
    inputs = (
        torch.randint(255, (8, 96, 32, 3), dtype=torch.uint8),
        torch.arange(8) // 2,
        torch.rand(8, DRAWS),
    )
    compiled = torch.compile(step.terms, backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(*inputs), step.terms(*inputs))


def test_a_cosine_classifier_ignores_what_all_parts_share(tiny):
    from resight.models.network import Network
    from resight.training.objective import Classifiers

    torch.manual_seed(0)
    losses = Losses(cosine_scale=20)
    classify, parts = Classifiers(Network(tiny("bcdnet").model), 5, losses), torch.rand(8, 6, 32)
    torch.testing.assert_close(classify(parts + 3), classify(parts), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["sprint", "best"])
def test_our_own_recipes_train(tmp_path, people, name):
    small = {"model.backbone": "test_resnet", "model.parts.dimensions": 32, "weights": "random"}
    model = resight.train(resight.recipe(name, small), people, tmp_path, epochs=0.5)
    assert [key for key in model.weights if "balance" in key] == ["backbone.layer2.0.se.balance"]


def test_a_quick_runs_sr_blocks_start_even_and_then_learn(tiny, people, tmp_path):
    assert resized_recipe(resight.recipe("sr-resnet50"), "quick").even_masks

    def masks(epochs):
        recipe = tiny("sr-resnet50", even_masks=True, epochs=epochs)
        network = load_network(resight.train(recipe, people, tmp_path / str(epochs)))
        block = next(each for each in network.modules() if isinstance(each, resight.SRBlock))
        maps = 1 + torch.rand(2, block.fuse[0].out_features, 4, 2)
        return (block(maps) / maps).detach()

    assert masks(0).numpy() == pytest.approx(0.5)
    assert masks(1).std() > 1e-3
