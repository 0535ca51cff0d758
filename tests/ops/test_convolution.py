"""Winograd's convolution against the direct one in float64."""

import pytest
import torch
import torch.nn.functional as F

from pointdg.ops.convolution import convolve


def results(function, tensors, grad, order):
    tensors = [each.to(grad.dtype).requires_grad_() for each in tensors]
    out = function(*tensors).relu_()
    gradients = torch.autograd.grad(out, tensors, grad, create_graph=order == 2)
    if order == 2:
        gradients = torch.autograd.grad(sum(each.square().sum() for each in gradients), tensors[:2])
    return out, *gradients


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(
    ("batch", "inputs", "outputs", "height", "width"),
    [(50, 3, 5, 1, 1), (7, 17, 70, 9, 14), (19, 16, 16, 16, 16), (1, 65, 2, 70, 67), (2, 4, 4, 4, 4)],
)
def test_values_and_gradients(batch, inputs, outputs, height, width, order):
    torch.manual_seed(batch)
    # The bias keeps every output clear of the activation's kink.
    tensors = torch.randn(batch, inputs, height, width), torch.randn(outputs, inputs, 3, 3), 200 * torch.ones(outputs)
    grad = torch.randn(batch, outputs, height, width)
    exact = results(lambda *given: F.conv2d(*given, padding=1), tensors, grad.double(), order)
    for found, wanted in zip(results(convolve, tensors, grad, order), exact, strict=True):
        assert found.shape == wanted.shape and (found - wanted).norm() <= 2e-5 * wanted.norm()


def test_wrong_channels_are_refused():
    with pytest.raises(RuntimeError, match="channels"):
        convolve(torch.rand(60, 4, 4, 4), torch.rand(4, 5, 3, 3))
