"""Your own block and loss: resight train own_recipe.py:recipe --data DIR --out RUN"""

from torch import nn

import resight


class Gate(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.gate = nn.Conv2d(channels, 1, kernel_size=1)

    def forward(self, maps):
        return maps * self.gate(maps).sigmoid()


def feature_size(features, labels):
    return {"feature_size": 1e-3 * features.metric.float().square().mean()}


recipe = resight.recipe(
    "quick",
    {
        "model.attention.block": "custom",
        "model.attention.stages": (3, 4),
        "block": Gate,
        "extra_losses": feature_size,
    },
)
