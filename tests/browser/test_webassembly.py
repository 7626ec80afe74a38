"""The JavaScript example in the docs, run by onnxruntime's WebAssembly build."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

import simplexnet as sn

HERE = Path(__file__).parent
(EXAMPLE,) = re.findall(r"```js\n(.*?)```", (HERE.parents[1] / "docs" / "networks.md").read_text(), re.DOTALL)

MORE_POINTS = """
const many = Float32Array.from(JSON.parse(await readFile("x.json", "utf8")));
for (const rows of [0, many.length / 3]) {
  const result = await session.run({ x: new ort.Tensor("float32", many.slice(0, 3 * rows), [rows, 3]) });
  console.log(JSON.stringify([...result.y.data]));
}
"""


@pytest.mark.parametrize(
    ("K", "outside", "form"),
    [
        (sn.box([0] * 3, [1] * 3, 5), "nan", "routed"),
        (sn.torus(), "nan", "routed"),
        (sn.torus(), "extend", "routed"),
        (sn.box([0] * 3, [1] * 3, 2), "nan", "two-layer"),
    ],
)
def test_an_exported_file_runs_in_webassembly(tmp_path, K, outside, form):
    f = sn.PLMap(K, np.sin(K.points), outside)
    net = sn.compile(f, form, dtype=torch.float32)
    sn.export(net, tmp_path / "pose.onnx")
    x = np.vstack([net.sample_points(500), K.points, [[99, 0, 0]]])
    (tmp_path / "x.json").write_text(json.dumps(x.ravel().tolist()))
    (tmp_path / "node_modules").symlink_to(HERE / "node_modules")
    (tmp_path / "run.mjs").write_text(EXAMPLE + MORE_POINTS)
    lines = subprocess.run(["node", "run.mjs"], cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    empty, y = (np.array(json.loads(line), dtype=float).reshape(-1, 3) for line in lines[-2:])
    assert len(empty) == 0 and np.isnan(y[-1]).all()
    np.testing.assert_allclose(y[:-1], f(x[:-1]), atol=1e-5, rtol=0)
