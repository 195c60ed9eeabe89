import numpy as np
import pytest
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from freemovr import se3

NEAR_0 = [0, 1e-300, 1e-16, 1e-12, 1e-8, 1e-6, 1e-4, 0.00999, 0.01001]
NEAR_PI = [np.pi - short for short in (1e-2, 1e-4, 1e-6, 1e-8, 1e-10, 1e-13)]


def twists_turning(angle_rad):
    rng = np.random.default_rng(0)
    axes = np.vstack([np.eye(3), -np.eye(3), (1, 1, 0), rng.normal(size=(30, 3))])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    return np.hstack([angle_rad * axes, rng.uniform(-3, 3, axes.shape)])


def scipy_exp(twists):
    return np.array(
        [
            expm(np.array([[0, -z, y, u], [z, 0, -x, v], [-y, x, 0, w], [0, 0, 0, 0]]))
            for x, y, z, u, v, w in twists
        ]
    )


def worst(first, second):
    return np.abs(first - second).max()


@pytest.mark.parametrize("angle_rad", [*NEAR_0, 0.3, 1, 2, 3, *NEAR_PI])
def test_exp_and_log_match_scipys_matrix_exponential(angle_rad):
    twists = twists_turning(angle_rad)
    assert worst(se3.exp(twists), scipy_exp(twists)) < 1e-12
    assert worst(se3.log(scipy_exp(twists)), twists) < 1e-12


@pytest.mark.parametrize("angle_rad", [np.pi, np.pi + 1e-9, 4, 2 * np.pi, 9])
def test_from_half_a_turn_on_log_gives_the_same_pose_the_short_way(angle_rad):
    twists = twists_turning(angle_rad)
    poses = scipy_exp(twists)
    assert worst(se3.exp(twists), poses) < 1e-12
    assert worst(scipy_exp(se3.log(poses)), poses) < 1e-12
    assert np.linalg.norm(se3.log(poses)[:, :3], axis=1).max() <= np.pi + 1e-15


def test_a_quarter_circle_by_hand():
    pose = se3.exp([0, 0, np.pi / 2, np.pi / 2, 0, 0])
    assert worst(pose, [[0, -1, 0, 1], [1, 0, 0, 1], [0, 0, 1, 0], [0, 0, 0, 1]]) < 1e-15
    assert se3.log(pose) == pytest.approx([0, 0, np.pi / 2, np.pi / 2, 0, 0])


def test_a_body_twist_through_the_adjoint_acts_in_the_bodys_frame():
    poses, twists = scipy_exp(twists_turning(2.0)), twists_turning(0.7)[::-1]
    assert worst(se3.moved(poses, twists), poses @ scipy_exp(twists)) < 1e-12
    in_world = (se3.adjoint(poses) @ twists[..., None])[..., 0]
    assert worst(se3.moved(poses, twists), scipy_exp(in_world) @ poses) < 1e-12
    every = (poses[:, None] @ scipy_exp(twists) - poses[:, None])[..., :3, 3]
    assert worst(se3.displacements(poses[:, None], twists), every) < 1e-12
    turns = Rotation.from_quat(se3.quaternions(poses))
    assert worst(turns.as_matrix(), poses[:, :3, :3]) < 1e-14


@pytest.mark.parametrize("steps", [2000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_poses_stay_rigid_and_on_their_helix(steps):
    # One twist over and over is the worst case: its rounding never averages out.
    twists = np.array([[0.05, -0.02, 0.11, 0.003, 0, 0], [0, 0, 1e-5, 1e-6, 0, 0]])
    twists[0, 3:] = np.cross(twists[0, :3], (0.01, 0.02, 0.03))
    poses = np.array([np.eye(4)] * 2)
    for _ in range(steps):
        poses = se3.made_rigid(se3.moved(poses, twists))
    rotations = poses[:, :3, :3]
    assert worst(rotations @ rotations.mT, np.eye(3)) < 1e-15
    assert worst(np.linalg.det(rotations), 1) < 1e-15
    assert (poses[:, 3] == (0, 0, 0, 1)).all()
    assert worst(poses, scipy_exp(steps * twists)) < 1e-9
