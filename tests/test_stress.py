"""A map and its network as guests in other people's programs."""

import os
import signal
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


LIMITS = """
import resource
import numpy as np
import simplexnet as sn
square, cube = sn.box([0, 0], [1, 1]), sn.box([0] * 3, [1] * 3, 30)
large = sn.PLMap(cube, cube.points)
sn.compile, sn.HNNForecaster, large([0.5] * 3)
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
for work in (
    lambda: sn.box([0] * 3, [1] * 3, 5000),
    lambda: sn.box([0] * 30, [1] * 30),
    lambda: sn.sphere(100_000),
    lambda: sn.subdivide(square, times=15),
    lambda: sn.Complex([range(60)]).simplices(30),
    lambda: sn.triangulate(np.random.default_rng(0).random((300, 12))),
    lambda: sn.triangulate([[0, 0], [1, 0], [0, 1]], holes=[], max_edge=1e-7),
    lambda: sn.Locator(sn.Complex([[0, 1]], np.eye(2, 5000))),
    lambda: sn.approximate("sin(99*x*y)", square, 1e-11),
    lambda: sn.approximate("(" * 5000 + "x" + ")" * 5000, square, 0.1),
    lambda: sn.compile(large, "two-layer", max_parameters=1_000_000),
    lambda: sn.HNN(cube, channels=4096),
    lambda: sn.HNNForecaster(range(1, 100_000)).fit(np.zeros((50, 9))),
    lambda: sn.plot(sn.box([0, 0], [1, 1], 900)),
):
    try:
        work()
    except sn.SimplexnetError as error:
        print(type(error).__name__)
"""


def test_limits_refuse_under_a_memory_cap():
    run = subprocess.run([sys.executable, "-c", LIMITS], capture_output=True, text=True, check=True)
    assert run.stdout.split() == [*["LimitError"] * 8, "ToleranceError", "InputError", *["LimitError"] * 4]


def test_ctrl_c_ends_a_command_quietly_and_keeps_the_old_file(tmp_path):
    (tmp_path / "f.npz").write_text("old")
    arguments = ["approximate", "--map", "sin(99*x*y)", "--box", "0:1,0:1", "--eps", "1e-4", "-o", "f.npz"]
    program = "import signal; signal.signal(2, signal.default_int_handler); import simplexnet.cli.main as m; m.main()"
    with subprocess.Popen([sys.executable, "-c", program, *arguments], cwd=tmp_path, stderr=subprocess.PIPE) as job:
        next(line for line in job.stderr if b"cells" in line)
        job.send_signal(signal.SIGINT)
        assert b"Traceback" not in job.stderr.read() and job.wait() == 130
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_exporting_leaves_no_telemetry_behind(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "simplexnet", "demo"], env=environment, check=True)
    assert not list(tmp_path.iterdir())
