"""Table 4: both methods against a closed form, the measures, and the command."""

import gzip
import struct

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from benchmarks.__main__ import main
from benchmarks.tables import images_measures as measures
from benchmarks.tables.images import METHODS, ratios
from benchmarks.tables.images_files import read_images
from benchmarks.tables.images_methods import NOISE
from benchmarks.tables.images_network import fit
from ppd_ros.errors import PpdError

MEAN, SPREAD = 0.2, 0.5  # of Gaussian pixels, for which the ideal network is known


def expected_image(y, sigma):
    """E[x₀ | x₀ + σ ε = y]."""
    return MEAN + (y - MEAN) * SPREAD**2 / (SPREAD**2 + sigma**2)


def ideal_network(name):
    def network(x, times):
        times = times.double().reshape(-1, 1, 1, 1)
        if name == "ours":
            angle = torch.atan2(times, 1 - times)
        else:  # Nichol and Dhariwal's cosine schedule
            angle = (times + 0.001 + 0.008) / 1.008 * torch.pi / 2
        image = expected_image(x / angle.cos(), angle.tan())
        noise = (x - angle.cos() * image) / angle.sin()
        v = angle.cos() * noise - angle.sin() * image
        return (image - noise if name == "ours" else v).float()

    return network


def gaussian_images():
    torch.manual_seed(0)
    return MEAN + SPREAD * torch.randn(40, 1, 28, 28)


def write_idx(path, pixels):
    path.write_bytes(gzip.compress(struct.pack(">4I", 2051, *pixels.shape) + pixels.tobytes()))


@pytest.mark.parametrize("name", METHODS)
def test_each_loss_is_least_for_the_ideal_network(name):
    def loss(scale):
        ideal = ideal_network(name)
        return METHODS[name][1].loss(lambda x, t: scale * ideal(x, t), gaussian_images())

    assert loss(1.0) < min(loss(0.9), loss(1.1))


@pytest.mark.parametrize("fresh_noise", [False, True])
@pytest.mark.parametrize("name", METHODS)
def test_the_ideal_network_generates_the_true_distribution(name, fresh_noise):
    noise = torch.randn_like(gaussian_images())
    samples = METHODS[name][1].generate(ideal_network(name), noise, fresh_noise)
    assert samples.mean() == pytest.approx(MEAN, abs=0.01)
    assert samples.std() == pytest.approx(SPREAD, rel=0.08)  # 50 steps lose a little spread


@pytest.mark.parametrize("name", METHODS)
def test_every_method_denoises_at_the_stated_level_in_as_many_calls(name):
    method, ideal, calls = METHODS[name][1], ideal_network(name), []
    clean = gaussian_images()
    noisy = clean + NOISE * torch.randn_like(clean)

    def network(x, times):
        calls.append(times)
        return ideal(x, times)

    at_once = method.denoise_at_once(network, noisy)
    torch.testing.assert_close(at_once, expected_image(noisy, NOISE), atol=0.005, rtol=0)
    assert method.denoise(network, noisy).std() == pytest.approx(SPREAD, rel=0.03)
    assert len(calls) == 1 + 10
    method.generate(network, noisy)
    assert len(calls) == 1 + 10 + 50


def test_the_methods_get_the_same_first_weights_and_batches():
    def seen_by(method):
        seen = []

        def loss(network, batch):
            seen.append((torch.nn.utils.parameters_to_vector(network.parameters()), batch))
            return method.loss(network, batch[:2])

        fit(loss, gaussian_images(), updates=2, seed=3)
        return seen[0][0], seen[0][1], seen[1][1]

    torch.testing.assert_close(seen_by(METHODS["ours"][1]), seen_by(METHODS["ddpm-high"][1]))


def test_frechet_distance_is_the_closed_form_for_a_shifted_and_scaled_set():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5))
    a -= a.mean(0)
    assert measures.frechet(a, 3 * a + 2) == pytest.approx(5 * 2**2 + 4 * a.var(0, ddof=1).sum())


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.arange(20.0)  # their standard error is 1.323, and t is 2.093
    means = np.array([values[rows].mean() for rows in measures.subsets(20)])
    assert measures.with_interval(means, 2) == "9.50 ± 2.77"


def test_ratios_are_to_the_rival_with_the_highest_likeness_and_the_lowest_fid():
    rivals = np.array([[[20.0], [50.0]], [[10.0], [25.0]]])
    assert ratios(np.array([[10.0], [50.0]]), rivals).tolist() == [[0.5], [2.0]]


def test_images_are_read_as_they_were_written(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(3, 28, 28), dtype=np.uint8)
    write_idx(tmp_path / "images.gz", pixels)
    assert (measures.as_bytes(read_images(tmp_path / "images.gz", 3)) == pixels).all()
    with pytest.raises(PpdError, match="has 3 images; at least 4"):
        read_images(tmp_path / "images.gz", 4)
    with pytest.raises(PpdError, match="dataset-fashion-mnist"):
        read_images(tmp_path / "absent.gz", 1)


def test_quick_mode_prints_the_table_and_draws_the_sheet(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for split in ("train", "t10k"):
        pixels = rng.integers(64, 192, size=(8, 28, 28), dtype=np.uint8)
        write_idx(tmp_path / f"{split}-images-idx3-ubyte.gz", pixels)
    config = transformers.Dinov2Config(hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
    transformers.Dinov2Model(config).save_pretrained(tmp_path / "features")

    folders = {"--data": tmp_path, "--features": tmp_path / "features", "--work": tmp_path}
    main(["images", "--quick", *(f"{option}={folder}" for option, folder in folders.items())])

    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    rows = {line.split(" | ")[0][2:]: line.split(" | ")[1:] for line in lines}
    for label in [*(label for label, _ in METHODS.values()), "Ours / the better DDPM"]:
        assert np.isfinite([float(cell.split()[0]) for cell in rows[label]]).sum() == 5
    psnr = float(rows["The noisy images"][0].split()[0])
    assert psnr == pytest.approx(20 * np.log10(2 / NOISE), abs=0.4)
    assert Image.open(tmp_path / "quick" / "images-seed6001" / "fashion.png").height == 9 * 28
