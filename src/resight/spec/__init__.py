"""Model settings and the model file. Nothing here imports PyTorch."""
