"""Table 4: denoising and generation by our two algorithms and by a DDPM, with one U-Net.

The images are Fashion-MNIST, by Zalando Research (MIT licence).
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks.figures import NOTHING, markdown
from benchmarks.store import Store
from benchmarks.tables import images_measures as measures
from benchmarks.tables.images_files import read_images, write_sheet
from benchmarks.tables.images_methods import HIGH, LOW, NOISE, NOISE_STEP, Ddpm, Ours, T
from benchmarks.tables.images_network import fit

METHODS: dict[str, tuple[str, Ours | Ddpm]] = {  # by their names in the store
    "ours": ("Ours", Ours()),
    "ddpm-low": ("DDPM, our noise levels", Ddpm(LOW)),
    "ddpm-high": ("DDPM, higher levels", Ddpm(HIGH)),
}
HEADER = ["", "PSNR [dB]", "SSIM", "PSNR, one step", "SSIM, one step", "FID"]
DIGITS = [2, 4, 2, 4, 1]
POSTER = ["The poster's ratio", "0.92", "1.05", NOTHING, NOTHING, "1.04"]
UPDATES, QUICK_UPDATES = 3500, 2
COUNT, QUICK_COUNT = 5000, 4  # images in each cell
TRAINING = 55_000  # images; the settings were chosen on the training split's other 5,000


@dataclass(frozen=True)
class Trial:
    """What every method is given, and how it is judged.

    Each figure is an array of its values on the `measures.subsets` of the images.
    """

    test: Tensor
    noise: Tensor  # added to the test images, and where samples start
    seed: int
    store: Store
    feature_network: torch.nn.Module

    @property
    def noisy(self) -> Tensor:
        return self.test + NOISE * self.noise

    def outputs(self, name: str, method: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        def make() -> Tensor:
            torch.manual_seed(self.seed + 1)  # not the stream that gave `noise`
            return torch.cat([method(chunk) for chunk in inputs.split(measures.CHUNK)])

        return self.store.get(name, make)[0]

    def psnr_and_ssim(self, denoised: Tensor) -> np.ndarray:
        each = measures.likeness(self.test, denoised)
        return np.array([each[:, rows].mean(1) for rows in measures.subsets(len(self.test))]).T

    def fid(self, name: str, images: Tensor) -> np.ndarray:
        made, real = self._features(name, images), self._features("test", self.test)
        subsets = measures.subsets(len(real))
        return np.array([measures.frechet(made[rows], real[rows]) for rows in subsets])

    def _features(self, name: str, images: Tensor) -> np.ndarray:
        kept = f"{name}-{Path(self.feature_network.name_or_path).name}"
        return self.store.get(kept, lambda: measures.features(self.feature_network, images))[0]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="the folder of Fashion-MNIST's IDX files (default: Debian's dataset-fashion-mnist)",
    )
    parser.add_argument(
        "--features",
        default="facebook/dinov2-small",
        help="FID's network: a name or folder that `transformers` loads (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    count, updates = (QUICK_COUNT, QUICK_UPDATES) if args.quick else (COUNT, UPDATES)
    training = read_images(args.data / "train-images-idx3-ubyte.gz", count)[:TRAINING]
    test = read_images(args.data / "t10k-images-idx3-ubyte.gz", count)[:count]
    noise = torch.randn(test.shape, generator=torch.Generator().manual_seed(args.seed))
    store = Store(args.work / f"images-seed{args.seed}")
    trial = Trial(test, noise, args.seed, store, measures.open_feature_network(args.features))

    figures, networks, costs = {}, {}, []
    denoisings, samples = {"Test images": test, "With noise": trial.noisy}, {}
    for name, (label, method) in METHODS.items():
        network, seconds = store.get(name, partial(fit, method.loss, training, updates, args.seed))
        denoised = trial.outputs(f"{name}-denoised", partial(method.denoise, network), trial.noisy)
        once = trial.outputs(f"{name}-once", partial(method.denoise_at_once, network), trial.noisy)
        made = trial.outputs(f"{name}-samples", partial(method.generate, network), noise)
        figures[label] = np.vstack(
            [trial.psnr_and_ssim(denoised), trial.psnr_and_ssim(once), trial.fid(name, made)]
        )
        networks[name] = network
        denoisings[f"Denoised: {label}"], samples[f"Samples: {label}"] = denoised, made
        costs.append(f"{seconds:.0f}")
    generate = partial(Ours().generate, networks["ours"], fresh_noise=False)
    plain = trial.outputs("plain-samples", generate, noise)
    samples["Samples: Ours, no fresh noise"] = plain

    rows = _compared(figures, trial.fid("plain", plain))
    rows.append(_row("The noisy images", *trial.psnr_and_ssim(trial.noisy), None, None, None))
    rows.append(_row("Training images", *[None] * 4, trial.fid("training", training[:count])))
    print(markdown(HEADER, rows))
    print(f"\n{count} images a cell. Noise of {NOISE / 2:g} of the range of grey is removed in")
    print(f"{NOISE_STEP} network calls or in one; a sample takes {T}. Features: {args.features}.")
    print(f"{updates} updates took {', '.join(costs)} s of CPU.")
    write_sheet(sheet := store.folder / "fashion.png", denoisings | samples)
    print(f"The first images of each kind are in {sheet}")


def ratios(ours: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Ours (columns, subsets) over the best of `rivals` in each column. The last is FID."""
    merit = np.concatenate([rivals[:, :-1, 0], -rivals[:, -1:, 0]], axis=1)
    return ours / rivals[merit.argmax(0), np.arange(len(ours))]


def _compared(figures: dict[str, np.ndarray], plain_fid: np.ndarray) -> list[list[str]]:
    ours, *rivals = figures.values()
    best = ratios(ours, np.array(rivals))
    plain = ratios(np.vstack([ours[:-1], plain_fid]), np.array(rivals))[-1]
    return [
        *(_row(label, *columns) for label, columns in figures.items()),
        ["Ours / the better DDPM", *(measures.with_interval(ratio, 4) for ratio in best)],
        POSTER,
        _row("Ours, no fresh noise", *[None] * 4, plain_fid),
        ["The same / the better DDPM", *[NOTHING] * 4, measures.with_interval(plain, 4)],
    ]


def _row(label: str, *columns: np.ndarray | None) -> list[str]:
    cells = zip(columns, DIGITS, strict=True)
    return [label, *(NOTHING if v is None else measures.with_interval(v, d) for v, d in cells)]
