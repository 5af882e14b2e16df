"""How like the real ones denoised and generated images are. Pixels lie in [-1, 1]."""

from __future__ import annotations

import numpy as np
import torch
from scipy import linalg, stats
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torch import Tensor
from torch.nn.functional import interpolate
from transformers import AutoModel
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from ppd_ros.errors import PpdError

FEATURE_SIZE = 56  # [pixels] twice the images' own, and 4 × 4 of DINOv2's patches
CHUNK = 100  # images at a time, so that the activations stay in the cache
GROUPS = 20  # left out in turn by the jackknife


def as_bytes(images: Tensor) -> np.ndarray:
    """(count, 28, 28), as a file would hold them. Every measure is taken of these."""
    return ((images[:, 0].clamp(-1, 1) + 1) * 127.5).round().byte().numpy()


def likeness(clean: Tensor, denoised: Tensor) -> np.ndarray:
    """Each image's PSNR [dB] and SSIM, as (2, count)."""
    pairs = list(zip(as_bytes(clean), as_bytes(denoised), strict=True))
    measures = peak_signal_noise_ratio, structural_similarity
    return np.array([[measure(*pair) for pair in pairs] for measure in measures])


def open_feature_network(name: str) -> torch.nn.Module:
    try:
        return AutoModel.from_pretrained(name, dtype=torch.bfloat16).requires_grad_(False)
    except (OSError, ValueError) as error:
        raise PpdError(f"{name}: give an image model's name or folder ({error})") from error


def features(network: torch.nn.Module, images: Tensor) -> np.ndarray:
    centre, spread = torch.tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD])[..., None, None]
    rows = []
    for chunk in torch.from_numpy(as_bytes(images)).split(CHUNK):
        grey = interpolate(chunk[:, None] / 255, FEATURE_SIZE, mode="bilinear")
        rows.append(network(((grey - centre) / spread).bfloat16()).pooler_output.flatten(1))
    return torch.cat(rows).float().numpy()


def frechet(a: np.ndarray, b: np.ndarray) -> float:
    """The squared Fréchet distance between Gaussians fitted to two sets of rows."""
    cov_a, cov_b = np.cov(a.T), np.cov(b.T)
    variances, axes = linalg.eigh(cov_a)
    root = axes * np.sqrt(variances.clip(0))
    # These are the eigenvalues of cov_a @ cov_b, from a matrix that is symmetric.
    shared = np.sqrt(linalg.eigvalsh(root.T @ cov_b @ root).clip(0)).sum()
    return float(np.square(a.mean(0) - b.mean(0)).sum() + np.trace(cov_a + cov_b) - 2 * shared)


def subsets(count: int) -> list[np.ndarray]:
    """Masks of all the rows, then of all but each group in turn, for `with_interval`."""
    groups = np.arange(count) % GROUPS
    return [groups != left_out for left_out in range(-1, GROUPS)]


def with_interval(values: np.ndarray, digits: int) -> str:
    """A figure and its jackknife 95% interval, from its value on each of the `subsets`."""
    half = stats.t.ppf(0.975, GROUPS - 1) * np.sqrt((GROUPS - 1) * values[1:].var())
    return f"{values[0]:.{digits}f} ± {half:.{digits}f}"
