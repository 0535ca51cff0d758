"""Vector attention over neighbours, in blocks of points whose intermediates stay in the cache."""

from typing import Any

import torch
from torch import Tensor

from pointdg.ops import primitives
from pointdg.ops.dispatch import product_dtype, widened
from pointdg.ops.products import linear

_CPU_BLOCK_FLOATS = 2**20
_GPU_BLOCK_FLOATS = 2**26


def _attend(graph: Tensor, offsets: Tensor, queries: Tensor, *shared: Tensor) -> tuple[Tensor, ...]:
    """The result for some points, then the three tensors over their edges that cost a product each."""
    keys, values, on_offset, on_code, on_message, on_hidden = shared
    message = linear(linear(offsets, on_offset).relu_(), on_code).add_(_rows(values, graph))
    hidden = linear(message, on_message).sub_(_rows(keys, graph)).add_(queries[:, None]).relu_()
    attention = linear(hidden, on_hidden).softmax(1)
    return (attention * message).sum(1), message, hidden, attention


def _rows(x: Tensor, graph: Tensor) -> Tensor:
    return x.index_select(0, graph.flatten()).unflatten(0, graph.shape)


def _through_relu(grad: Tensor, out: Tensor) -> Tensor:
    return torch.ops.aten.threshold_backward(grad, out, 0)


class _VectorAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, training: bool, graph: Tensor, *inputs: Tensor) -> Tensor:
        offsets, queries, *shared = inputs
        floats = _CPU_BLOCK_FLOATS if queries.is_cpu else _GPU_BLOCK_FLOATS
        size = max(1, floats // (graph.shape[1] * queries.shape[1]))
        ctx.blocks = [slice(start, start + size) for start in range(0, len(graph), size)]
        ctx.dtype = product_dtype(queries)
        out = torch.empty_like(queries)
        # Whole tensors: keeping each block's own, among temporaries, would fragment the heap.
        kept = [queries.new_empty(*graph.shape, queries.shape[1]) for _ in range(3 if training else 0)]
        for block in ctx.blocks:
            out[block], *edges = _attend(graph[block], offsets[block], queries[block], *shared)
            for whole, piece in zip(kept, edges, strict=False):
                whole[block] = piece
        ctx.save_for_backward(graph, out, *inputs, *kept)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        graph, out, *inputs, messages, hiddens, attentions = ctx.saved_tensors
        if torch.is_grad_enabled():
            # Views, because some inputs were computed from others and each path must count once.
            inputs = [x.view_as(x) if x.requires_grad else x.detach().requires_grad_() for x in inputs]
            return (
                None,
                None,
                *torch.autograd.grad(_attend(graph, *inputs)[0], inputs, grad, create_graph=True),
            )

        def through_linear(grad: Tensor, x: Tensor, transposed: Tensor, total: Tensor) -> Tensor:
            rows = grad.flatten(0, 1)
            total += primitives.cross_product(rows, x.flatten(0, 1), ctx.dtype)
            return primitives.product(rows, transposed, None, ctx.dtype).reshape(x.shape)

        offsets, on_offset = inputs[0], inputs[4]
        on_code, on_message, on_hidden = (weight.T.contiguous() for weight in inputs[5:])
        totals = [x.new_zeros(x.shape) for x in inputs]
        to_offsets, to_queries, to_keys, to_values, to_offset, to_code, to_message, to_hidden = totals
        for block in ctx.blocks:
            message, hidden, attention = messages[block], hiddens[block], attentions[block]
            neighbours = graph[block].flatten()
            grad_message = attention * grad[block, None]
            grad_scores = (message - out[block, None]).mul_(grad_message)
            grad_hidden = _through_relu(through_linear(grad_scores, hidden, on_hidden, to_hidden), hidden)
            to_queries[block] = grad_hidden.sum(1)
            to_keys.index_add_(0, neighbours, grad_hidden.flatten(0, 1), alpha=-1)
            grad_message += through_linear(grad_hidden, message, on_message, to_message)
            to_values.index_add_(0, neighbours, grad_message.flatten(0, 1))
            code = linear(offsets[block], on_offset).relu_()
            grad_code = _through_relu(through_linear(grad_message, code, on_code, to_code), code)
            to_offset += primitives.cross_product(grad_code.flatten(0, 1), offsets[block].flatten(0, 1), out.dtype)
            if ctx.needs_input_grad[2]:
                to_offsets[block] = linear(grad_code, on_offset.T)
        return None, None, *totals


def vector_attention(
    graph: Tensor, offsets: Tensor, queries: Tensor, keys: Tensor, values: Tensor, weights: list[Tensor]
) -> Tensor:
    """(B, N, C): the sum over i's neighbours j of softmax_j(W4 relu(W3 m_ij + queries_i - keys_j)) * m_ij.

    Here m_ij = values_j + W2 relu(W1 offsets_ij). The graph is (B, N, k), offsets are (B, N, k, D), queries,
    keys and values (B, N, C), and the weights are W1 (C, D) and W2, W3, W4 (C, C).
    """
    starts = torch.arange(graph.shape[0], device=graph.device)[:, None, None] * graph.shape[1]
    rows = (graph + starts).flatten(0, 1)
    inputs = [*(widened(x).flatten(0, 1) for x in (offsets, queries, keys, values)), *weights]
    if torch.compiler.is_compiling():
        return _attend(rows, *inputs)[0].view_as(queries)
    return _VectorAttention.apply(torch.is_grad_enabled(), rows, *inputs).view_as(queries)
