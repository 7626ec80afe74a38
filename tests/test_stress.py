"""A map and its network as guests in other people's programs."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import simplexnet as sn


def fresh_map():
    K = sn.box([0, 0], [1, 1], 40)
    return sn.PLMap(K, np.sin(7 * K.points), "nearest")


@pytest.fixture(scope="module")
def x():
    return np.random.default_rng(0).uniform(-0.02, 1.02, (160_000, 2))


def test_eight_threads_share_a_map_whose_index_is_not_yet_built(x):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(fresh_map(), [x] * 16))
    expected = fresh_map()(x)
    assert all(np.array_equal(result, expected) for result in results)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_data_loader_workers(x, start):
    f = fresh_map()
    expected = f(x)  # The parent's thread pool now exists, and a forked child inherits none of its threads.
    for function, batches in ((f, np.split(x, 4)), (sn.compile(f), torch.from_numpy(x).split(40_000))):
        loader = torch.utils.data.DataLoader(
            batches, batch_size=None, collate_fn=function, num_workers=1, multiprocessing_context=start, timeout=120
        )
        assert np.array_equal(np.vstack(list(loader)), expected)


def test_a_dask_cluster(x):
    import dask.array
    from dask.distributed import Client, LocalCluster

    f = fresh_map()
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster):
        points = dask.array.from_array(x, chunks=(20_000, -1))
        result = points.map_blocks(lambda block, f: f(block), dask.delayed(f), meta=np.empty((0, 2))).compute()
    assert np.array_equal(result, f(x))


GUEST = """
import random, sys, warnings
import simplexnet as sn
assert not {"torch", "sklearn", "trimesh", "gudhi", "matplotlib", "pandas", "numba"} & set(sys.modules)
import numpy as np, onnx, onnxruntime, torch
K = sn.box([0, 0], [1, 1], 3)
sn.compile, sn.export, sn.PLMap(K, K.points)([0.5, 0.5])  # The libraries' own imports add warning filters.
def state():
    return (torch.get_num_threads(), torch.get_default_dtype(), torch.get_rng_state().tolist(), torch.is_grad_enabled(),
            np.random.get_state()[1].tolist(), np.geterr(), random.getstate(), list(warnings.filters))
before = state()
f = sn.PLMap(K, K.points)
f(np.full((100_000, 2), 0.5))
sn.export(sn.compile(f, dtype=torch.float32), "net.onnx")
assert not (changed := [(a, b) for a, b in zip(before, state()) if a != b]), changed
"""


def test_imports_are_lazy_and_no_global_state_changes(tmp_path):
    run = subprocess.run([sys.executable, "-c", GUEST], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
