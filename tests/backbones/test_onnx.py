"""Every backbone under every model exports for any batch size, and onnxruntime agrees."""

import itertools
import warnings

import onnxruntime
import pytest
import torch

from pointdg import ops
from pointdg.backbones.dgcnn import DGCNN
from pointdg.backbones.kpconv import KPConv
from pointdg.backbones.point_transformer import PointTransformer
from pointdg.backbones.pointmlp import PointMLP
from pointdg.backbones.pointnet import PointNet
from pointdg.models.nodes import NodeClassifier
from pointdg.models.parts import PartClassifier
from pointdg.models.pooled import PooledClassifier
from tests.backbones.checks import clouds


def assert_exports(kind, backbone, points):
    model = kind(backbone, {"widths": [16], "dropout": [0.0], "slope": 0.2}, 4)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm1d):
            layer.momentum = 1.0  # With fresh statistics, all clouds would get the same logits.
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), ops.plain_forms():
        model(points)
        expected = model.eval()(points)
        program = torch.onnx.export(model, (points[:2],), dynamic_shapes=[{0: "batch"}], verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    found = [torch.from_numpy(session.run(None, {"points": batch.numpy()})[0]) for batch in points.split([1, 4])]
    # Two runtimes may break a near tie between neighbours differently.
    assert (torch.cat(found) - expected).abs().max() < 0.02 * expected.std(0).mean()
    return program.model_proto.graph


@pytest.mark.parametrize(
    ("kind", "build", "loops"),
    [
        (PartClassifier, lambda: PointTransformer([8, 8], inner_width=8, k=4), 2),
        (NodeClassifier, lambda: PointMLP([8, 8], blocks=[1], k=4), 2),
        (PooledClassifier, lambda: KPConv([4, 4, 8], slots=[512], neighbours=8), 0),
    ],
    ids=["point_transformer", "pointmlp", "kpconv"],
)
def test_tiny_models_export_with_a_loop_for_each_sampling(kind, build, loops):
    torch.manual_seed(0)
    graph = assert_exports(kind, build(), clouds(5, 160))
    assert [node.op_type for node in graph.node].count("Loop") == loops


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backbone", "kind"),
    [
        *itertools.product(
            [PointNet, DGCNN, PointTransformer, PointMLP, KPConv], [PooledClassifier, NodeClassifier, PartClassifier]
        )
    ],
)
def test_default_models_export(backbone, kind):
    torch.manual_seed(0)
    assert_exports(kind, backbone(), clouds(5, 1024))
