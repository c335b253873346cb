"""Each equation against a plain loop, or a case worked by hand."""

import math

import pytest
import torch
from torch.nn import functional as F

from resight import SRBlock
from resight.models import bcd, bcd_losses, losses
from resight.spec.settings import Parts


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def scrambled(module):
    for value in module.state_dict().values():
        if value.is_floating_point():
            value.uniform_(0.5, 1.5) if value.ndim == 1 else value.normal_(0, 0.3)
    return module.eval()


def normed(x, layer, rows=slice(None)):
    tensors = layer.running_mean, layer.running_var, layer.weight, layer.bias
    return F.batch_norm(x, *(tensor[rows] for tensor in tensors))


def test_sr_block():
    block, x = scrambled(SRBlock(32)), torch.randn(3, 32, 4, 2)

    def composite(v, layers):
        return normed((v @ layers[0].weight.T).relu(), layers[2])

    average = composite(composite(x.mean((2, 3)), block.average[0]), block.average[1])
    maximum = composite(composite(x.amax((2, 3)), block.maximum[0]), block.maximum[1])
    p = block.balance[0].exp() / block.balance.exp().sum(0)
    hybrid = composite(torch.cat([p * average, (1 - p) * maximum], 1), block.fuse)
    linear, norm = block.mask[1]
    mask = normed(composite(hybrid, block.mask[0]) @ linear.weight.T, norm).sigmoid()
    torch.testing.assert_close(block(x), x * mask[:, :, None, None])


def test_batched_parts_equal_a_loop_over_parts():
    head = scrambled(bcd.PartsHead(8, Parts(3, dimensions=5, reduction=2)))
    maps = torch.randn(2, 8, 6, 2).relu()

    def layer(x, stack, k):
        size = stack[0].out_channels // 3
        rows = slice(k * size, (k + 1) * size)
        return normed(F.conv2d(x, stack[0].weight[rows]), stack[1], rows)

    for k in range(3):
        squeezed = layer(maps.amax((2, 3), True), head.attention.squeeze, k).relu()
        gate = layer(squeezed, head.attention.excite, k).sigmoid()
        first = layer(maps * gate, head.parts.first, k).relu()
        feature = layer(first.amax((2, 3), True), head.parts.second, k).relu()
        torch.testing.assert_close(head(maps).parts[:, k], feature.flatten(1))


def test_identity_loss_sums_over_parts():
    logits, labels = torch.randn(5, 3, 7), torch.tensor([0, 6, 2, 2, 1])
    expected = sum(-logits[i, k].log_softmax(0)[labels[i]] / 5 for i in range(5) for k in range(3))
    torch.testing.assert_close(losses.identity_loss(logits, labels), expected)


@pytest.mark.parametrize(("distance", "over_violating"), [("cosine", True), ("euclidean", False)])
def test_triplet(distance, over_violating):
    labels = torch.arange(12) // 3
    x = torch.randn(4, 6)[labels] + 0.6 * torch.randn(12, 6)

    def apart(a, b):
        return 1 - F.cosine_similarity(a, b, dim=0) if distance == "cosine" else (a - b).norm()

    hinges = [
        max(apart(a, b) for b in x[labels == own])
        - min(apart(a, b) for b in x[labels != own])
        + 0.2
        for a, own in zip(x, labels)
    ]
    violating = [hinge for hinge in hinges if hinge > 0]
    assert 0 < len(violating) < 12
    expected = sum(violating) / (len(violating) if over_violating else 12)
    torch.testing.assert_close(
        losses.triplet_loss(x, labels, 0.2, distance, over_violating), expected
    )


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
def test_triplet_with_duplicates_and_no_violation(distance):
    x = torch.eye(2).repeat(2, 1).bfloat16().float().requires_grad_()
    for margin, violated in ((0.2, False), (5, True)):
        loss = losses.triplet_loss(x, torch.tensor([0, 1, 0, 1]), margin, distance, True)
        assert (loss > 0) == violated
        assert torch.autograd.grad(loss, x)[0].isfinite().all()


def test_channel_target_by_hand():
    maps = torch.zeros(8, 3, 6, 2)
    for picture, row in enumerate([0, 1, 0, 1, 2, 3, 5, 0]):  # 5, 2 and 1 votes
        maps[picture, 0, row, 1] = 1
    for picture, row in enumerate([0, 2, 4]):  # too few anywhere; channel 2 is dead
        maps[picture, 1, row, 0] = 1
    votes = bcd_losses.peak_votes(maps, 3)
    assert votes.sum(0).T.tolist() == [[5, 2, 1], [1, 1, 1], [0, 0, 0]]

    def target(*settings):
        return bcd_losses.channel_target(votes, *settings).T.flatten().tolist()

    assert target(0.25) == pytest.approx([1, 0.4, 0.2, 0, 0, 0, 0, 0, 0])
    assert target(0) == pytest.approx([1, 0.4, 0.2, 1, 1, 1, 0, 0, 0])
    assert target(0.25, True) == [1, 0, 0, 0, 0, 0, 0, 0, 0]


def test_channel_loss_by_hand():
    gates = torch.tensor([[[1.0, 0], [1, 1]], [[0, 1], [1, 1]]])
    target = torch.tensor([[1.0, 0], [0, 0]])
    assert bcd_losses.channel_loss(gates, target).item() == pytest.approx(1 - 0.5**0.5)
    assert bcd_losses.channel_loss(gates, target, each_picture=True).item() == pytest.approx(0.5)


@pytest.mark.parametrize("gamma", [0.2, 0.25])
def test_spatial_terms(gamma):
    maps, count, height = torch.rand(3, 6 * 2, 24, 2), 6, 24
    outside = (count - gamma * height) / (height * (count - 1))
    part = 0
    for k in range(count):
        z = maps[:, 2 * k : 2 * k + 2].mean((0, 1, 3))
        for row in range(height):
            wanted = gamma if row // 4 == k else outside
            part += wanted * math.log(wanted / (z[row] / z.sum())) if wanted else 0
    z = maps.mean((0, 1, 3))
    holistic = sum(math.log(z.sum() / height / z[row]) / height for row in range(height))
    rows = bcd_losses.row_response(maps, count)
    assert bcd_losses.part_loss(rows, gamma * 4).item() == pytest.approx(part, rel=1e-4)
    assert bcd_losses.holistic_loss(rows).item() == pytest.approx(holistic, abs=1e-6)


@pytest.mark.parametrize("count", [2, 4, 5, 7, 24])
def test_row_target_is_a_distribution_for_any_count(count):
    target = bcd_losses.row_target(24, count, 0.8)
    assert (target > 0).all()
    torch.testing.assert_close(target.sum(1), torch.ones(count))


def test_stripes_cover_the_map():
    rows = torch.arange(8.0).reshape(1, 1, 8, 1)
    assert bcd.stripes(rows, 4)[0, :, :, 0].tolist() == [[0, 1], [2, 3], [4, 5], [6, 7]]
    assert bcd.stripes(rows, 3)[0, :, :, 0].tolist() == [[0, 1, 2], [2, 3, 4], [5, 6, 7]]


def test_variant_two_embeds_without_its_batch():
    head, maps = bcd.PartsHead(8, Parts(2, 4, "batch")), torch.rand(4, 8, 4, 2)
    head(maps)
    torch.testing.assert_close(head.eval()(maps).parts[:1], head(maps[:1]).parts)


def test_distillation_ignores_rotation_and_offset():
    x = torch.randn(6, 4)
    turned = x @ torch.linalg.qr(torch.randn(4, 4)).Q + 3
    assert losses.similarity_distillation(x, turned) < 1e-10
    assert losses.similarity_distillation(x, torch.randn(6, 9)) > 0.01
