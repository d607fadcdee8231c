import pytest

from synrank.core.parallel import map_pipelined


def test_map_pipelined_yields_results_before_input_error():
    def generate_items():
        yield from range(4)
        raise OSError

    processed, yielded = [], []
    with pytest.raises(OSError):
        for item, _ in map_pipelined(processed.append, generate_items()):
            yielded.append(item)
    assert yielded == processed == [0, 1, 2, 3]


def test_map_pipelined_stops_after_failure():
    processed = []
    with pytest.raises(ZeroDivisionError):
        list(map_pipelined(lambda item: processed.append(item) or 1 / (item - 2), range(9)))
    assert processed == [0, 1, 2]
