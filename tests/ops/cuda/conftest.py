import pytest
import torch


@pytest.fixture
def matmul():
    """torch's CUDA product settings, restored afterwards."""
    settings = torch.backends.cuda.matmul
    before = settings.fp32_precision
    yield settings
    settings.fp32_precision = before
