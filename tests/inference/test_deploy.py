"""From a checkpoint on: evaluate, predict, export and `pointdg.load`."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch

import pointdg
from pointdg.cli import main
from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint


@pytest.fixture(scope="module")
def trained(train):
    return train("trainer.max_epochs=6", "trainer.limit_train_batches=null")


@pytest.fixture
def checkpoint(trained):
    return trained["config"]["output_dir"] + "/best.ckpt"


@pytest.fixture
def cloud():
    return np.random.default_rng(0).uniform(size=(32, 3)) * [1, 2, 3]


def chances(prediction):
    return pytest.approx([*prediction.probabilities.values()], abs=1e-4)


def test_evaluate_agrees_with_training_and_grades_corruptions(trained, checkpoint, capsys):
    command = ["evaluate", checkpoint, "benchmark=toy", "benchmark.test_per_class=3", "--robustness"]
    main([*command, "--json"])
    accuracy = json.loads(capsys.readouterr().out)["accuracy"]
    assert [len(scores.pop("robustness")) for scores in accuracy.values()] == [47, 47, 47]
    assert accuracy == trained["accuracy"]
    main([*command, "--domain", "scan"])
    table = capsys.readouterr().out
    assert "occlusion" in table and "cad_round" not in table


def test_predict_ignores_unit_place_and_declared_axis(checkpoint, cloud):
    model = pointdg.load(checkpoint)
    expected = chances(model.predict(cloud))
    y_up = cloud[:, [0, 2, 1]] * [1, 1, -1]
    for prediction in [model.predict(y_up, up="y"), *model.predict([cloud * 25.4 + 5e6, torch.tensor(cloud)])]:
        assert [*prediction.probabilities.values()] == expected


def test_votes_make_the_answer_free_of_quarter_turns(checkpoint, cloud):
    model = pointdg.load(checkpoint, votes=4)
    assert [*model.predict(cloud[:, [1, 0, 2]] * [-1, 1, 1]).probabilities.values()] == chances(model.predict(cloud))


def test_predict_answers_for_good_files_and_names_the_bad(checkpoint, cloud, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("=cmd[red].npy", cloud)
    (tmp_path / "empty.xyz").touch()
    expected = pointdg.load(checkpoint).predict(cloud)
    with pytest.raises(SystemExit, match=r"(?s)empty\.xyz.*gone\.ply"):
        main(["predict", checkpoint, ".", "gone.ply", "--csv"])
    _, (name, label, *found) = csv.reader(io.StringIO(capsys.readouterr().out))
    assert (name, label, [*map(float, found)]) == ("'=cmd[red].npy", expected.label, chances(expected))
    main(["predict", checkpoint, "=cmd[red].npy"])
    assert "=cmd[red].npy" in capsys.readouterr().out


@pytest.mark.parametrize("method", ["source_only", "pdg", "pointdan"])
def test_the_embedding_is_what_the_head_sees_in_the_one_pass(train, method, cloud):
    model, passes = pointdg.load(train(f"method={method}")["config"]["output_dir"]), []
    model.model.backbone.register_forward_hook(lambda *_: passes.append(1))
    (prediction,) = model.classify([prepared := np.float32(cloud / 4)])
    assert len(passes) == 1 and prediction.embedding.dtype == np.float32
    expected = model.model.features(torch.from_numpy(prepared)[None])[0].detach()
    np.testing.assert_allclose(prediction.embedding, expected, atol=1e-5)
    assert [prediction] == model.classify([prepared])


def test_a_model_that_bypasses_its_head_s_forward_has_an_embedding_too(checkpoint, cloud):
    model = pointdg.load(checkpoint)
    expected, network = model.predict(cloud).embedding, model.model
    network.forward = lambda points: network.head.outputs(network.features(points))[-1]
    np.testing.assert_allclose(model.predict(cloud).embedding, expected)


def test_predict_saves_embeddings_by_file(checkpoint, cloud, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", cloud), np.save("b.npy", cloud**2)
    main(["predict", checkpoint, "a.npy", "b.npy", "--votes", "2", "--embeddings", "out/features.npz"])
    saved, expected = np.load("out/features.npz"), pointdg.load(checkpoint, votes=2).predict([cloud, cloud**2])
    assert (saved["files"].tolist(), saved["labels"].tolist()) == (["a.npy", "b.npy"], [p.label for p in expected])
    np.testing.assert_allclose(saved["embeddings"], [each.embedding for each in expected], atol=1e-5)
    for target, message in [("b.npy", "names the .npz file"), ("a.npz", "would overwrite")]:
        with pytest.raises(SystemExit, match=message):
            main(["predict", checkpoint, "a.npz", "--embeddings", target])


def test_predict_imports_no_training_library(checkpoint, cloud, tmp_path):
    np.save(tmp_path / "a.npy", cloud)
    script = (
        "import sys; from pointdg.cli import main; main(sys.argv[1:]);"
        "assert not {'pytorch_lightning', 'pydantic', 'hydra', 'wandb', 'numba'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, "predict", checkpoint, tmp_path / "a.npy", "--json"]
    (answer,) = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert answer["class"] == pointdg.load(checkpoint).predict(cloud).label


@pytest.mark.parametrize(
    "choices",
    [
        "method=sug backbone.t_nets=true",
        "method=pdg backbone=dgcnn backbone.widths=[8,8]",
        "method=pointdan model.nodes=4",
        pytest.param("method=pdg model.alignment=transport", marks=pytest.mark.slow),
        pytest.param("method=pointdan backbone=dgcnn backbone.pooling=max_mean", marks=pytest.mark.slow),
    ],
)
def test_onnx_agrees_with_predict_at_any_batch_size(train, choices, tmp_path):
    folder = train(*choices.split(), "trainer.limit_train_batches=null")["config"]["output_dir"]
    main(["export", folder, str(tmp_path / "model.onnx"), "--up", "y"])
    session, model = onnxruntime.InferenceSession(tmp_path / "model.onnx"), pointdg.load(folder)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.classes
    for size in (1, 7):
        points = np.float32(np.random.default_rng(size).normal(size=(size, 32, 3)) * [10, 30, 20] + 100)
        (found,) = session.run(None, {"points": points})
        assert found.tolist() == [chances(prediction) for prediction in model.predict(points, up="y")]


@pytest.mark.parametrize("target", ["os.system", "pointdg.models.parts.torch.load", "pointdg.models.head.nn.Linear"])
def test_a_checkpoint_imports_nothing_foreign_unless_trusted(checkpoint, tmp_path, target):
    stored = Checkpoint.read(checkpoint)
    stored.model["backbone"] = {"_target_": target}
    stored.save(tmp_path / "foreign.ckpt")
    with pytest.raises(UserError, match="--trust"):
        pointdg.load(tmp_path / "foreign.ckpt")


def test_damaged_and_newer_checkpoints_are_named(checkpoint, tmp_path):
    torch.save(torch.load(checkpoint) | {"format_version": 99}, tmp_path / "newer.ckpt")
    (tmp_path / "cut.ckpt").write_bytes((tmp_path / "newer.ckpt").read_bytes()[:1000])
    for name, cause in [("newer.ckpt", "Upgrade"), ("cut.ckpt", "damaged")]:
        with pytest.raises(UserError, match=f"{name}.*{cause}"):
            pointdg.load(tmp_path / name)
