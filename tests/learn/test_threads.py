import torch
from threadpoolctl import threadpool_limits

from simplexnet._base import threads
from simplexnet.learn.threads import run_torch_blocks


def test_each_job_has_one_thread_and_the_caller_keeps_its_own(monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 2)
    torch.get_num_threads()
    with threadpool_limits(3, "openmp"):
        assert run_torch_blocks(lambda *_: torch.get_num_threads(), 4, 1) == [1] * 4
        assert torch.get_num_threads() == 3
