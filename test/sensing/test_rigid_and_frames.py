import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ppd_ros.sensing.frames import FrameError, FrameTree
from ppd_ros.sensing.messages import StampedPose
from ppd_ros.sensing.rigid import Rigid


def random_rigid(rng):
    """Its quaternion has any length and either sign."""
    return Rigid(*rng.normal(size=7).tolist())


def matrix(rigid):
    result = np.eye(4)
    result[:3, :3], result[:3, 3] = Rotation.from_quat(rigid[3:]).as_matrix(), rigid[:3]
    return result


def link(parent, child, pose):
    return StampedPose(1.0, parent, pose, child)


@pytest.mark.parametrize("seed", range(20))
def test_rigid_motions_agree_with_matrices(seed):
    rng = np.random.default_rng(seed)
    a, b = random_rigid(rng), random_rigid(rng)
    np.testing.assert_allclose(matrix(a.compose(b)), matrix(a) @ matrix(b), atol=1e-9)
    np.testing.assert_allclose(matrix(a.inverse()), np.linalg.inv(matrix(a)), atol=1e-9)
    assert a.planar()[2] == pytest.approx(Rotation.from_quat(a[3:]).as_euler("ZYX")[0])
    assert math.cos(a.tilt()) == pytest.approx(matrix(a)[2, 2])
    quarter = matrix(Rigid(0, 0, 0, *Rotation.from_euler("x", 90, degrees=True).as_quat()))
    np.testing.assert_allclose(matrix(a.from_y_up()), quarter @ matrix(a) @ quarter.T, atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_any_two_frames_of_a_random_tree_are_joined_rightly(seed):
    rng, tree, in_root = np.random.default_rng(seed), FrameTree(), [np.eye(4)]
    for child in range(1, 8):
        parent, pose = rng.integers(child), random_rigid(rng)
        tree.add(link(f"f{parent}", f"f{child}", pose), static=bool(rng.integers(2)))
        in_root.append(in_root[parent] @ matrix(pose))
    for a, b in np.ndindex(8, 8):
        expected = np.linalg.inv(in_root[a]) @ in_root[b]
        np.testing.assert_allclose(matrix(tree.lookup(f"f{a}", f"f{b}")), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("links", "words"),
    [
        ([("map", "odom", Rigid()), ("world", "base", Rigid())], "no transform joins"),
        ([("odom", "base", Rigid()), ("base", "odom", Rigid())], "loop"),
        ([("map", "base", Rigid(qw=0.0))], "all zeros"),
        ([("map", "base", Rigid(x=math.nan))], "NaN"),
    ],
)
def test_a_broken_tree_says_what_is_wrong(links, words):
    tree = FrameTree()
    for each in links:
        tree.add(link(*each))
    with pytest.raises(FrameError, match=words):
        tree.lookup("map", "base")


def test_only_moving_links_grow_old():
    tree = FrameTree()
    tree.add(link("map", "odom", Rigid(x=1.0)), now=0.0)
    tree.add(link("odom", "base", Rigid(x=2.0)), now=0.0, static=True)
    assert tree.lookup("odom", "base", heard_since=100.0).x == 2.0
    with pytest.raises(FrameError, match="'map' to 'odom' has stopped"):
        tree.lookup("map", "base", heard_since=100.0)
