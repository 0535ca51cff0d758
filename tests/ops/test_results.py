import pytest
import torch

from pointdg.ops.cpu.results import empty_floats


@pytest.mark.parametrize("shape", [(1,), (7, 3), (3, 333, 65), (2, 2**19)])
def test_results_start_on_a_cache_line_and_own_their_memory(shape):
    results = [empty_floats(*shape).fill_(number) for number in range(8)]
    for number, result in enumerate(results):
        assert result.data_ptr() % 64 == 0
        assert result.is_contiguous()
        torch.testing.assert_close(result, torch.full(shape, float(number)), rtol=0, atol=0)
