"""Checkpoints in the shape that torchreid and fast-reid save, against networks written out here."""

from collections import Counter

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from torch import nn
from torchvision import transforms

import resight
from resight import ResightError


@pytest.fixture(scope="module")
def paths(people):
    return sorted(people.glob("query/*"))[:3]


def trained_looking(network):
    torch.manual_seed(0)
    for layer in network.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            for values in (layer.weight, layer.running_var):
                nn.init.uniform_(values, 0.5, 1.5)
            for values in (layer.bias, layer.running_mean):
                nn.init.normal_(values, std=0.2)
    return network.eval().requires_grad_(False)


def images(paths, resample):
    normalise = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    resized = (Image.open(path).resize((32, 96), resample) for path in paths)
    return torch.stack([normalise(transforms.functional.to_tensor(each)) for each in resized])


def resnet(last_stride):
    network = torchvision.models.resnet18()
    for layer in (network.layer4[0].conv1, network.layer4[0].downsample[0]):
        layer.stride = (last_stride, last_stride)
    network.fc = nn.Identity()
    return network


def assert_same(model, paths, expected):
    found = resight.load(model).embed(paths)
    np.testing.assert_allclose(found, nn.functional.normalize(expected), atol=1e-4)


@pytest.mark.parametrize("has_neck", [False, True])
def test_torchreid(tmp_path, paths, has_neck):
    network = resnet(1 if has_neck else 2)
    if has_neck:
        network.fc = nn.Sequential(nn.Linear(512, 64), nn.BatchNorm1d(64), nn.ReLU())
    network.classifier = nn.Linear(512, 751)
    state = {f"module.{k}": v for k, v in trained_looking(network).state_dict().items()}
    saved = {
        "state_dict": state,
        "rank1": np.float32(0.9),
        "scheduler": {"milestones": Counter([9])},
    }
    torch.save(saved, file := tmp_path / "model.pth.tar-60")
    with pytest.raises(ResightError, match="does not say what size"):
        resight.convert(file, tmp_path / "m")
    with pytest.raises(ResightError, match="Leave out input"):
        resight.convert(file, tmp_path / "m", size=(96, 32), input="rgb-255")
    model = resight.convert(file, tmp_path / "m", size=(96, 32))
    assert_same(model, paths, network(images(paths, Image.Resampling.BILINEAR)))


def test_fast_reid(tmp_path, paths):
    trunk, neck = trained_looking(resnet(1)), trained_looking(nn.BatchNorm1d(512))
    trunk.maxpool = nn.MaxPool2d(3, 2, ceil_mode=True)
    state = {f"backbone.{k}": v for k, v in trunk.state_dict().items()}
    state |= {f"heads.bottleneck.0.{k}": v for k, v in neck.state_dict().items()}
    state |= {"heads.pool_layer.p": torch.tensor([2.5]), "heads.weight": torch.zeros(751, 512)}
    torch.save({"model": state, "metric": np.float64(90)}, file := tmp_path / "model_final.pth")
    with pytest.raises(ResightError, match="Give the file that it was trained with"):
        resight.convert(file, tmp_path / "m")
    (tmp_path / "base.yml").write_text("MODEL: {HEADS: {POOL_LAYER: GeneralizedMeanPoolingP}}")
    (tmp_path / "config.yaml").write_text("_BASE_: base.yml\nINPUT: {SIZE_TEST: [96, 32]}")
    maps = nn.Sequential(*list(trunk.children())[:8])(images(paths, Image.Resampling.BICUBIC))
    pooled = (maps.clamp(min=1e-6) ** 2.5).mean(dim=(2, 3)) ** 0.4
    assert_same(resight.convert(file, tmp_path / "m"), paths, neck(pooled))


class Runs:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_other_checkpoints_are_refused(tmp_path):
    state = resnet(2).state_dict()
    for saved, cause in (
        (
            state | {"layer1.0.se.fc.weight": torch.ones(1)},
            r"no place for its tensor layer1\.0\.se",
        ),
        ({"conv1.conv.weight": torch.ones(1)}, "not a ResNet.*ONNX"),
        ({"state_dict": state, "extra": Runs(tmp_path / "ran")}, "only tensors"),
    ):
        torch.save(saved, tmp_path / "c.pth")
        with pytest.raises(ResightError, match=cause):
            resight.convert(tmp_path / "c.pth", tmp_path / "m", size=(96, 32))
    assert [path.name for path in tmp_path.iterdir()] == ["c.pth"]
