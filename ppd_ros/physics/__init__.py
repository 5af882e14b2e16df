"""D, the differentiable simulator: Warp kernels and their PyTorch function."""
