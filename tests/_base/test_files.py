import subprocess
import sys

import pytest

import simplexnet as sn
from simplexnet._base.files import replacing

WRITER = """
import os, resource, signal, sys
import simplexnet as sn
K = sn.box([0, 0], [1, 1], 60)
f = sn.PLMap(K, K.points)
signal.signal(signal.SIGXFSZ, {handler})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    sn.save(f, sys.argv[1])
except sn.FileError as error:
    sys.exit(str(error))
"""


@pytest.mark.parametrize("handler", ["signal.SIG_IGN", "signal.SIG_DFL"], ids=["full disk", "killed"])
def test_a_write_that_stops_half_way_leaves_the_old_file(tmp_path, handler):
    path = tmp_path / "map.npz"
    path.write_text("old")
    run = subprocess.run([sys.executable, "-c", WRITER.format(handler=handler), path], capture_output=True, text=True)
    assert path.read_text() == "old"
    if handler == "signal.SIG_IGN":
        assert "cannot write" in run.stderr and list(tmp_path.iterdir()) == [path]
    else:
        assert run.returncode < 0


def test_links_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "link.txt"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    with replacing(link) as draft:
        draft.write_text("new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600


def test_a_folder_is_not_overwritten(tmp_path):
    (tmp_path / "a.npz").mkdir()
    with pytest.raises(sn.FileError, match=r"a\.npz"), replacing(tmp_path / "a.npz") as draft:
        draft.write_text("new")
