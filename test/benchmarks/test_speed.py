"""The table of speeds, and that D's rivals do the same work as D."""

import sys
from functools import partial

import numpy as np
import pytest
import torch

from benchmarks.__main__ import main
from benchmarks.product.processes import python
from benchmarks.speed.simulator import gradient, roll_out
from benchmarks.speed.torch_physics import TorchPhysics
from benchmarks.speed.workload import DT, workload


@pytest.fixture(scope="module")
def work():
    return workload(rooms=3, seed=0)


def test_the_physics_in_pytorch_agrees_with_D_in_values_and_gradients(work):
    ours, theirs = work.roll_out, partial(roll_out, TorchPhysics(work.world, DT, False), work)
    state = work.start
    for _ in range(16):
        state = work.simulator(state, work.commands)
    assert (state.gaps < 0).sum() > 10, "the contact response must be at work"
    for own, other in zip(ours(work.commands), theirs(work.commands), strict=True):
        np.testing.assert_allclose(own, other, atol=1e-4, rtol=1e-4)
    np.testing.assert_allclose(
        gradient(ours, work.commands), gradient(theirs, work.commands), atol=2e-3, rtol=0.01
    )


def test_the_physics_in_pytorch_sees_as_far_as_D(work):
    start, rest = work.start, torch.zeros_like(work.commands)
    step = TorchPhysics(work.world, DT, False)(start.poses, rest, rest)
    gaps = step.gaps.repeat_interleave(step.sides)
    assert (start.gaps == 1).any(dim=1).all(), "no body's slots may be full"
    np.testing.assert_allclose(
        gaps[gaps < 1].sort().values, start.gaps[start.gaps < 1].sort().values, atol=1e-5
    )


def test_the_boxes_move_in_vmas_and_the_table_has_their_row(work, capsys):
    vmas = pytest.importorskip("benchmarks.speed.against_vmas")
    world = vmas.build(work)
    vmas.roll_out(world, work)
    ends = torch.stack([agent.state.pos for agent in world.agents], dim=1).reshape(-1, 2)
    assert 0.03 < (ends - work.start.poses[:, :2]).norm(dim=1).median() < 0.3
    main(["speed", "--quick", "--rows", "vmas"])
    assert "room steps a second" in capsys.readouterr().out


def test_the_quick_table_has_a_figure_for_each_measure(capsys):
    main(["speed", "--quick", "--rows", "pytorch,share,step,refusal"])
    header, _, *rows = (
        line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()
    )
    assert header == ["Measure", "Figure"]
    assert len(rows) == 9
    assert all(figure[0].isdigit() for _, figure in rows)


def test_an_unknown_row_is_refused_with_the_known_ones(capsys):
    with pytest.raises(SystemExit):
        main(["speed", "--rows", "step,gpu"])
    assert "there is no row gpu; give pytorch," in capsys.readouterr().err


def test_a_command_is_charged_its_own_memory_and_not_its_parents():
    assert "torch" in sys.modules  # so this process is far larger
    assert 100 < python("-c", "b'x' * 100_000_000").memory < 160


def test_a_command_that_fails_gives_no_figure():
    with pytest.raises(RuntimeError, match="status 3"):
        python("-c", "raise SystemExit(3)")
