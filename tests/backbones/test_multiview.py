"""The renderer against one that draws point by point, and the networks that read its pictures."""

import http.server
import math
import os
import subprocess
import sys
import threading

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

import pointdg
from benchmarks.textbook import textbook
from pointdg.backbones.dinov2 import MultiViewDinov2
from pointdg.backbones.multiview import MultiView
from pointdg.backbones.pictures import Renderer
from pointdg.cli import main
from pointdg.errors import UserError
from pointdg.models.parts import PartClassifier
from pointdg.models.pooled import PooledClassifier
from tests.backbones.checks import BackboneChecks, clouds
from tests.backbones.test_onnx import assert_exports


class TestMultiView(BackboneChecks):
    full, parameters = MultiView, 1_166_656

    def small(self):
        return MultiView([4, 8, 8], resolution=20, test_views=3)


class TestDinov2(BackboneChecks):
    full, parameters = MultiViewDinov2, 21_543_960

    def small(self):
        return MultiViewDinov2(None, hidden_size=64, depth=3, patches=2, resolution=16, test_views=3)


def plain_pictures(cloud, size, elevation, views):
    """Each hit pixel's splat is added by itself."""
    places = []
    for azimuth in np.arange(views) * 2 * np.pi / views:
        right = np.array([np.cos(azimuth), np.sin(azimuth), 0])
        ahead = np.array([-right[1] * np.cos(elevation), right[0] * np.cos(elevation), -np.sin(elevation)])
        seen = cloud @ np.stack([right, ahead, np.cross(right, ahead)], 1)
        places.append(seen - (seen.min(0) + seen.max(0)) / 2)
    places = np.stack(places) / np.stack(places)[..., ::2].max()
    pixels = [{} for _ in places]
    for found, view in zip(pixels, places, strict=True):
        for right, ahead, up in view:
            place = int(size / 2 - up * (size / 2 - 2.5)), int(size / 2 + right * (size / 2 - 2.5))
            found.setdefault(place, []).append(np.clip(ahead, -1.5, 1.5))
    crowding = np.array([len(found) / len({(r // 4, c // 4) for r, c in found}) for found in pixels])
    spacing = np.mean(4 / np.sqrt(np.maximum(crowding - np.exp(1 - crowding), 0.2)))
    rows, columns, pictures = *np.indices((size, size)), []
    for found in pixels:
        splats = np.stack(
            [np.exp(-((rows - r) ** 2 + (columns - c) ** 2) / 2 / (0.55 * spacing) ** 2) for r, c in found]
        )
        channels = [coverage := np.minimum(1.5 * splats.sum(0), 1)]
        for sign in (1, -1):
            depths = np.array([min(sign * depth for depth in each) for each in found.values()])[:, None, None]
            weights = splats * np.exp(-6 * depths)
            smooth = (weights * depths).sum(0) / (weights.sum(0) + 1e-20)
            down, right = (slope[1:-1, 1:-1] * size / 2 for slope in np.gradient(np.pad(smooth, 1)))
            facing = coverage / np.sqrt(1 + right**2 + down**2)
            channels += [smooth * coverage, right * facing, -down * facing]
        pictures.append(channels)
    return np.array(pictures)


@pytest.mark.parametrize(("seed", "count"), [(0, 40), (1, 700)])
def test_pictures_match_those_drawn_point_by_point(seed, count):
    points = clouds(2, count, seed).double()
    expected = np.concatenate([plain_pictures(cloud.numpy(), 24, math.radians(20), 3) for cloud in points])
    np.testing.assert_allclose(Renderer(24, 20, 3, 6)(points).images, expected, atol=1e-4)


@pytest.mark.parametrize("count", [128, 1024, 20_000])
def test_a_ball_is_drawn_closed_at_any_density(count):
    ball = F.normalize(torch.randn(4, count, 3, generator=torch.Generator().manual_seed(0)), dim=2)
    coverage = Renderer(64, 15, 2, 6)(ball).images[:, 0]
    assert coverage[:, 16:48, 16:48].mean() > 0.75 and coverage[:, :3, :3].mean() < 0.1


def test_pictures_ignore_repeats_scale_and_place():
    renderer, points = Renderer(32, 15, 2, 6), clouds(2, 200).double()
    torch.testing.assert_close(renderer(3 * points.repeat(1, 5, 1) + 7).images, renderer(points).images)


@pytest.mark.parametrize("training", [True, False])
def test_the_network_equals_its_textbook_form(training):
    torch.manual_seed(0)
    ours, points = MultiView([4, 8, 8], resolution=24), torch.randn(6, 600, 3)
    ours(points)  # So that the running statistics are not their initial values.
    theirs, results = textbook(ours.train(training)), []
    for network in (ours, theirs):
        pooled = network(points).pooled
        results.append([pooled, *torch.autograd.grad(pooled.square().sum(), [*network.parameters()])])
    torch.testing.assert_close(*results, rtol=0.01, atol=0.01)


def test_an_export_in_bytes_answers_alike(run, root, tmp_path):
    wide = "backbone=multiview", "backbone.widths=[8,32,64]", "head.widths=[]", "head.dropout=[]", "calibration=none"
    model = run(*wide, "trainer.limit_train_batches=10")["config"]["output_dir"]
    main(["export", model, str(path := tmp_path / "small.onnx"), "--int8", str(root / "cad")])
    weights = {
        each.data_type for each in onnx.load(path).graph.initializer if len(each.dims) == 4 and each.dims[0] >= 8
    }
    assert onnx.TensorProto.INT8 in weights and onnx.TensorProto.FLOAT not in weights
    classifier = pointdg.load(model)
    seen = [classifier.read(file)[0][1] for file in sorted((root / "my scans/tall/test").iterdir())]
    (found,) = onnxruntime.InferenceSession(path).run(None, {"points": np.stack(seen)})
    expected = [[*each.probabilities.values()] for each in classifier.classify(seen)]
    assert found == pytest.approx(np.array(expected), abs=0.05)
    with pytest.raises(SystemExit, match="needs a folder of 8"):
        main(["export", model, str(path), "--int8", str(root / "cad/tall/test")])


def test_cells_lie_on_the_surface_that_they_show():
    pictures = Renderer(32, 30, 3, 6)(points := 2 * clouds(1, 4000) + 1)
    covered = F.avg_pool2d(pictures.images[:, 0], 2).flatten() > 0.99
    assert torch.cdist(pictures.positions(16)[0, covered], points[0]).amin(1).median() < 0.1


@pytest.mark.parametrize(
    ("kind", "checks"), [(PartClassifier, TestMultiView), (PooledClassifier, TestDinov2)], ids=["multiview", "dinov2"]
)
def test_they_export(kind, checks):
    torch.manual_seed(0)
    assert_exports(kind, checks().small(), clouds(5, 160))


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """A tiny DINOv2 of Hugging Face's own, and its folder."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=128, num_attention_heads=2, num_hidden_layers=3, image_size=70)
    model, folder = transformers.Dinov2Model(config).eval(), tmp_path_factory.mktemp("tiny dinov2")
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model, folder


@torch.no_grad()
def test_dinov2_computes_what_transformers_does(reference):
    theirs, folder = reference
    ours = MultiViewDinov2(str(folder), hidden_size=128, depth=3, patches=3, resolution=24, test_views=1).eval()
    ours.load_pretrained()
    stem, points = ours.stages[0], clouds()
    tokens = theirs(stem.colours(stem.renderer(points).images)).last_hidden_state
    expected = torch.cat([tokens[:, 1:], tokens[:, :1].expand(-1, 9, -1)], 2)
    torch.testing.assert_close(ours(points).levels[-1].features, expected, rtol=1e-3, atol=1e-4)


def test_a_run_starts_from_the_folder_is_marked_and_stands_alone(train, reference, tmp_path):
    (folder := tmp_path / "weights").symlink_to(reference[1])
    given = "backbone=multiview_dinov2", f"backbone.pretrained={folder}", "backbone.hidden_size=128"
    results = train(*given, "backbone.lr_scale=0")
    folder.unlink()
    model = pointdg.load(results["config"]["output_dir"]).model
    assert results["pretrained"] == str(folder)
    assert torch.equal(model.backbone.stages[3].norm.weight, reference[0].layernorm.weight)
    assert model.head.layers[0][1].bias.any()


def test_wrong_weights_get_one_message(reference, tmp_path):
    with pytest.raises(UserError, match=r"another size\. Add backbone.hidden_size=128 backbone.depth=3"):
        MultiViewDinov2(str(reference[1]), hidden_size=64, depth=3).load_pretrained()
    model = MultiViewDinov2(str(tmp_path), hidden_size=64, depth=3)
    with pytest.raises(UserError, match=r"There is no .*model\.safetensors"):
        model.load_pretrained()
    (tmp_path / "model.safetensors").write_bytes((reference[1] / "model.safetensors").read_bytes()[:9999])
    with pytest.raises(UserError, match="damaged or cut short"):
        model.load_pretrained()
    save_file({"weight": torch.ones(1)}, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match="is no DINOv2 model"):
        model.load_pretrained()


def test_a_failed_download_gets_one_message(tmp_path):
    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(403)

        do_GET = do_HEAD

    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_CACHE": str(tmp_path), "no_proxy": "*"}
        script = "from pointdg.backbones.pretrained import read_weights; read_weights('facebook/dinov2-small')"
        failed = subprocess.run([sys.executable, "-c", script], env=os.environ | hub, capture_output=True, text=True)
        server.shutdown()
    assert "UserError: Can't download facebook/dinov2-small" in failed.stderr.splitlines()[-1]
    assert "backbone.pretrained=FOLDER" in failed.stderr.splitlines()[-1]
