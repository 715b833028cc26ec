from concurrent.futures import Future

import pytest

from tadoru.cluster import Workers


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
