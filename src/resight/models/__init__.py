"""Networks and losses. Everything here needs PyTorch."""

from resight.base.errors import require_extra

require_extra("train", "torch", "timm")
