import multiprocessing
import os
import subprocess
import sys

import pytest
import torch

from pointdg import ops


def test_chamfer_distance_by_hand():
    a, b = torch.tensor([[[0.0, 0, 0], [1, 0, 0]]]), torch.tensor([[[0.0, 2, 0], [1, 0, 0], [4, 0, 0]]])
    assert ops.chamfer_distance(a, b).item() == pytest.approx((1 + 0) / 2 + (4 + 0 + 9) / 3)


@pytest.mark.parametrize("seed", range(3))
def test_farthest_points_ignore_the_order_of_the_cloud(seed):
    torch.manual_seed(seed)
    points = torch.randn(3, 90, 3)
    chosen = [ops.gather_rows(x, ops.farthest_points(x, 8)) for x in (points, points[:, torch.randperm(90)])]
    assert torch.equal(*chosen)


def test_nearest_mask_marks_the_closest():
    line = torch.arange(10.0)[None, :, None] * torch.ones(3)
    assert ops.nearest_mask(line[:, [0, 5]], line, 3).nonzero()[:, 2].tolist() == [0, 1, 2, 4, 5, 6]


def test_spatial_order_visits_each_octant_in_turn():
    grid = torch.cartesian_prod(*[torch.arange(4.0)] * 3)
    points = torch.stack([grid[torch.randperm(64)], torch.zeros(64, 3)])
    order = ops.spatial_order(points)
    assert (order.sort().values == torch.arange(64)).all()
    assert (points[0, order[0]] // 2).view(8, 8, 3).std(1).max() == 0


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 1, 9), (2, 17, 5), (4, 36, 36)])
def test_the_kernels_of_images_equal_their_plain_forms(shape):
    torch.manual_seed(0)
    images = torch.randn(shape).where(torch.rand(shape) < 0.7, -torch.inf)
    pixel, depth = torch.randint(50, (shape[0], 80)), torch.randn(shape[0], 80)
    with ops.plain_forms():
        expected = ops.window_max(images), ops.z_buffer(pixel, depth, 50)
    assert torch.equal(ops.window_max(images), expected[0]) and torch.equal(ops.z_buffer(pixel, depth, 50), expected[1])


def test_z_buffer():
    depth = ops.z_buffer(torch.tensor([[2, 0, 2]]), torch.tensor([[5.0, 1.0, 3.0]]), 3)
    assert depth.tolist() == [[1, torch.inf, 3]]


THREADS_THEN_FORK = """
import torch
from pointdg import ops
from pointdg.backbones.dgcnn import DGCNN

def gradients(threads):
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    model = DGCNN(widths=[70], width=80)
    pooled = model(torch.randn(5, 200, 3)).pooled
    return torch.autograd.grad((pooled * torch.randn_like(pooled)).sum(), [*model.parameters()])

torch.testing.assert_close(gradients(2), gradients(1), rtol=1e-3, atol=1e-3)
torch.set_num_threads(2)
clouds = torch.randn(2, 4, 100, 3)
loader = torch.utils.data.DataLoader(
    clouds, collate_fn=lambda one: ops.nearest(one[0], one[0], 3), num_workers=1, multiprocessing_context="fork"
)
assert all(torch.equal(graph, ops.nearest(x, x, 3)) for graph, x in zip(loader, clouds))
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_two_threads_agree_with_one_and_forked_workers_survive_them():
    environment = os.environ | {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    subprocess.run([sys.executable, "-c", THREADS_THEN_FORK], env=environment, check=True, timeout=300)


def test_kernels_for_a_processor_without_wide_vectors(tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    tests = os.fspath(__file__).replace("test_geometry", "test_primitives")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests], env=environment, check=True)
