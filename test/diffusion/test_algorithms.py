import re
from pathlib import Path

import pytest
import torch

from ppd_ros.diffusion import algorithms
from ppd_ros.diffusion.messes import fixed, gaussian, uniform
from ppd_ros.diffusion.paths import reversed_untidying, straight_line

GUIDE = Path(__file__).parents[2] / "docs" / "library.md"


def add(x, v):
    return x + v


def squared(due, x):
    return (due - x).square().mean()


def test_the_straight_line_is_the_posters():
    x_at = straight_line(4)(torch.zeros(3, 2), torch.full((3, 2), 8.0))
    assert x_at(torch.tensor([0, 1, 4])).tolist() == [[0, 0], [2, 2], [8, 8]]


def test_steps_are_drawn_evenly_from_1_to_T():
    torch.manual_seed(0)
    counts = algorithms.uniform_step(torch.full((4000,), 4)).bincount()
    assert counts[0] == 0 and len(counts) == 5 and (counts[1:] > 900).all()


@pytest.mark.parametrize("q", [uniform(-1, 1), gaussian(0, 2), fixed(torch.ones(16, 2))])
def test_the_ideal_velocity_has_no_loss_and_reaches_the_example_from_any_q(q):
    x0 = torch.full((16, 2), 3.0)

    def M(x, t):
        return (x0 - x) / t.clamp(min=1)[:, None]

    losses = list(algorithms.train(x0, M, add, q, straight_line(6), squared, window=2))
    assert losses and max(losses) < 1e-10
    *_, x = algorithms.sample(q(x0), M, add, torch.full((16,), 6))
    torch.testing.assert_close(x, x0)


def test_each_window_goes_on_from_the_state_that_M_reached():
    x0, q = torch.zeros(1, 1), fixed(torch.full((1, 1), 4.0))
    losses = algorithms.train(
        x0, lambda x, t: 0 * x, add, q, straight_line(4), squared, window=2, first_step=lambda T: T
    )
    assert [loss.item() for loss in losses] == [(1 + 4) / 2, (9 + 16) / 2]


def test_reversed_untidying_ends_on_the_example_even_if_the_mess_is_never_reached():
    def untidy(x, mess):
        for _ in range(3):
            x = (x + (mess - x).sign()).clamp(max=2)  # a wall at 2
            yield x

    x_at = reversed_untidying(untidy)(torch.zeros(4, 1), torch.full((4, 1), 9.0))
    assert x_at.T.tolist() == [3] * 4
    assert x_at(torch.arange(4)).flatten().tolist() == [0, 1, 2, 2]


def test_the_examples_in_the_guide_learn_what_it_says(tmp_path):
    """Warp reads a kernel's source from its file, so the guide's code is run from one."""
    import runpy

    script = tmp_path / "guide.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.S)))
    results = runpy.run_path(str(script))
    for name in ("with_torch", "with_warp"):
        assert (results[name].norm(dim=1) - 1).abs().mean() < 0.1
        assert results[name].std(dim=0).min() > 0.4
