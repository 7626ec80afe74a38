import signal
import threading

import pytest

from simplexnet._base.threads import interruptible, run_blocks


def test_blocks_come_back_in_order_even_when_nested():
    totals = run_blocks(lambda a, b: sum(run_blocks(lambda c, d: sum(range(a + c, a + d)), b - a, 3)), 95, 10)
    assert totals == [sum(range(start, min(start + 10, 95))) for start in range(0, 95, 10)]


def test_an_error_reaches_the_caller_and_stops_the_rest():
    started = []

    def work(start, stop):
        started.append(start)
        if start == 3:
            raise KeyError(start)

    with pytest.raises(KeyError):
        run_blocks(work, 1_000_000, 1)
    assert len(started) < 1_000_000


def test_ctrl_c_ends_the_wait_for_a_call_that_goes_on():
    assert interruptible(lambda: 3) == 3
    with pytest.raises(ZeroDivisionError):
        interruptible(lambda: 1 / 0)
    released, main = threading.Event(), threading.get_ident()
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            interruptible(lambda: (signal.pthread_kill(main, signal.SIGINT), released.wait()))
    finally:
        released.set()
        signal.signal(signal.SIGINT, usual)
