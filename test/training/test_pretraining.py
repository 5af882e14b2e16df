import numpy as np
import pytest
import shapely
import torch
import torch.distributed as distributed
from safetensors.torch import load_file
from small_rooms import kind, scene_of
from torch.nn.parallel import DistributedDataParallel

from ppd_ros.errors import PpdError
from ppd_ros.model.steering import SteeringNetwork
from ppd_ros.scene.overlap import find_overlap, least_gap
from ppd_ros.simulation.messes import messes
from ppd_ros.training import pretraining
from ppd_ros.training.course import Course
from ppd_ros.training.rooms import Room, generate
from ppd_ros.training.trainer import Trainer


def trainer_of(network, rooms, seed, streams):
    rng = np.random.default_rng(seed)
    return Trainer(network, lambda: Course(rooms, network, rng), rng, streams)


@pytest.mark.parametrize("seed", range(12))
def test_generated_layouts_and_their_messes_are_valid(seed):
    room = generate(np.random.default_rng(seed), divided=seed % 2 == 0)
    assert [find_overlap(room.scene, layout) for layout in room.layouts] == [None, None]
    scattered = messes(room.scene, room.layouts, seed)
    assert (scattered != room.layouts).any(axis=2).all()
    assert least_gap(room.scene, scattered) > 0.099


def test_strays_leave_the_others_in_place():
    room = generate(np.random.default_rng(3), divided=False)
    moved = np.abs(messes(room.scene, room.layouts, 0, count=2) - room.layouts).max(axis=2) > 1e-4
    assert moved.sum(axis=1).tolist() == [2, 2]


def test_training_through_D_lowers_the_loss_on_messes_that_it_has_not_seen():
    scene = scene_of(kind("table", (1.2, 0.7)), *[kind("chair", (0.4, 0.4))] * 2)
    rooms = [Room(scene, np.array([[[2.5, 2, 0], [2.5, 2.7, 0], [2.5, 1.3, 0]]]))] * 16
    torch.manual_seed(0)
    network = SteeringNetwork()

    def held_out():
        trainer = trainer_of(network, rooms, seed=99, streams=1)
        return np.mean([trainer.backward() for _ in range(8)])

    before, trainer = held_out(), trainer_of(network, rooms, seed=0, streams=3)
    for _ in range(50):
        trainer.update(2e-3)
    assert held_out() < 0.6 * before


def test_pretraining_goes_on_after_a_kill(tmp_path, monkeypatch):
    monkeypatch.setattr(pretraining, "CHECKPOINT_EVERY", 2)
    out, cpu = tmp_path / "steering.safetensors", torch.device("cpu")
    killed = pretraining.pretrain(out, 3, 0, cpu, "")
    assert [next(killed)[0], next(killed)[0]] == [1, 2]
    with pytest.raises(PpdError, match="--updates 3 --seed 0"):
        next(pretraining.pretrain(out, 3, 1, cpu, ""))
    assert [update for update, _ in pretraining.pretrain(out, 3, 0, cpu, "")] == [3]
    assert load_file(out)["body_output.weight"].any()
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("content", [b"", b"notes", b"PK\x03\x04 cut short"])
def test_a_damaged_checkpoint_is_refused_and_kept(tmp_path, content):
    (tmp_path / "steering.checkpoint").write_bytes(content)
    with pytest.raises(PpdError, match="not a whole checkpoint"):
        next(pretraining.pretrain(tmp_path / "steering.safetensors", 3, 0, torch.device("cpu"), ""))
    assert (tmp_path / "steering.checkpoint").read_bytes() == content


def gradient_of(rank, wrap=lambda network: network):
    torch.manual_seed(0)
    network = SteeringNetwork()
    torch.nn.init.normal_(network.body_output.weight, std=0.05)
    pretraining.make_trainer(wrap(network), np.random.default_rng(rank), bodies=30).backward()
    return torch.cat([weights.grad.flatten() for weights in network.parameters()])


def worker(rank, folder):
    distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    torch.save(gradient_of(rank, DistributedDataParallel), folder / f"{rank}.pt")
    distributed.destroy_process_group()


def test_two_processes_give_the_gradient_that_one_does_on_both_batches(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    alone = (gradient_of(0) + gradient_of(1)) / 2
    torch.multiprocessing.spawn(worker, (tmp_path,), nprocs=2)
    assert alone.norm() > 1e-3
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), alone, atol=1e-5, rtol=1e-3)


def test_a_room_too_crowded_to_scatter_is_still_messed_up():
    scene = scene_of(*[kind("box", (0.5, 0.5))] * 16, floor=shapely.box(0, 0, 3, 3))
    layout = np.array([[0.3 + 0.55 * x, 0.3 + 0.55 * y, 0] for x in range(4) for y in range(4)])
    scattered = messes(scene, np.array([layout] * 6), seed=0)
    assert (np.abs(scattered - layout).max(axis=(1, 2)) > 0.5).all()
    assert least_gap(scene, scattered) > 0.04
