import pickle
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from operator import getitem
from threading import Barrier

import pytest
from ahc003.test_cluster import Cluster

from tadoru.cluster import Workers, open_workers


def test_results_that_had_arrived_come_before_an_error():
    def submit(task, item):
        future = Future()
        future.set_result(task(item)) if item % 2 else future.set_exception(ConnectionError())
        return future

    results = []
    with pytest.raises(ConnectionError):
        for result in Workers(submit, lambda: 40).map(abs, range(40)):
            results.append(result)
    assert sorted(results) == list(range(1, 40, 2))


def test_threads_work_at_once_and_pickle_nothing():
    meeting = Barrier(3, timeout=10)
    with open_workers(3, None, threads=True) as workers:
        assert sorted(workers.map(lambda _: meeting.wait(), range(3))) == [0, 1, 2]


def test_an_error_in_a_thread_starts_no_more_tasks():
    started = []

    def task(item):
        started.append(item)
        return 1 / item

    with pytest.raises(ZeroDivisionError), open_workers(1, None, threads=True) as workers:
        list(workers.map(task, [1, 0, 2, 3]))
    assert started == [1, 0]


def test_a_shared_task_reaches_a_late_worker_and_is_then_forgotten(tmp_path):
    table = list(range(100_000))
    with ExitStack() as stack:
        cluster = Cluster(stack, tmp_path)
        (first,) = cluster.add_workers(1)
        with open_workers(None, cluster.address) as workers:
            with workers.shared(partial(getitem, table)) as task:
                assert len(pickle.dumps(task)) < 1000
                cluster.add_workers(1)
                first.kill()
                assert sorted(workers.map(task, [5, 7])) == [5, 7]
            with pytest.raises(KeyError):
                list(workers.map(task, [5]))
