"""The SR block's Triton kernels, in Triton's interpreter."""

import os
from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")

CHECK = """
import copy, torch
from resight import SRBlock
from resight.training.sr_kernels import fuse_composites

for count, channels in ((6, 72), (16, 160)):
    torch.manual_seed(0)
    plain = SRBlock(channels)
    for parameter in plain.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    fused = copy.deepcopy(plain)
    fuse_composites(fused)
    maps, above = torch.randn(2, count, channels, 3, 2)
    found = []
    for block, run in ((plain, plain), (fused, torch.compile(fused, backend="aot_eager", fullgraph=True, dynamic=False))):
        own = maps.clone().requires_grad_()
        (result := run(own)).backward(above)
        running = [each for each in block.buffers() if each.is_floating_point()]
        found.append([result, own.grad, *running, *(each.grad for each in block.parameters())])
    for wanted, got in zip(*found):
        torch.testing.assert_close(got, wanted, rtol=1e-3, atol=1e-3 * wanted.abs().max().item() + 1e-5)
    assert fused.state_dict().keys() == plain.state_dict().keys()
    assert not fused.fuse[2].num_batches_tracked, "the plain layers ran"
    torch.testing.assert_close(fused.eval()(maps), plain.eval()(maps), rtol=1e-3, atol=1e-4)
print("They agree.")
"""


def test_fused_composites_give_the_plain_layers_results_gradients_and_statistics(python):
    assert "They agree." in python("-c", CHECK, env=os.environ | {"TRITON_INTERPRET": "1"}).stdout
