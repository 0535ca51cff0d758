"""The real client, offline."""

import json
import os
import struct

import pytest

import pointdg
from pointdg.errors import UserError
from pointdg.runs import read_metrics, read_results
from pointdg.sweeps.sweep import sweep


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    for name in ("CACHE", "CONFIG", "DATA", "ARTIFACT"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home" / name))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    import wandb

    yield
    wandb.teardown()


def sessions(folder):
    """The records of each offline run in a folder, by kind. The file is a LevelDB log, in blocks of 32 KiB."""
    import wandb
    from wandb.proto.wandb_internal_pb2 import Record

    wandb.teardown()
    found = []
    for path in sorted(folder.glob("wandb/offline-run-*/*.wandb")):
        data, place, parts, records = path.read_bytes(), 7, b"", {}
        while place + 7 <= len(data):
            if -place % 32768 < 7:
                place += -place % 32768
            _, size, kind = struct.unpack_from("<IHB", data, place)
            parts, place = parts + data[place + 7 : place + 7 + size], place + 7 + size
            if kind in (1, 4):
                record, parts = Record.FromString(parts), b""
                name = record.WhichOneof("record_type")
                records.setdefault(name, []).append(getattr(record, name))
        found.append(records)
    return found


def as_dict(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def stored_table(folder, name):
    (path,) = folder.glob(f"wandb/offline-run-*/files/media/table/{name}_*.table.json")
    return json.loads(path.read_text())


def test_a_sweep_logs_a_run_per_job_and_its_table(tiny, tmp_path):
    jobs = sweep(
        tiny(
            "experiment=leaderboard",
            "method=sug",
            "seed=0,1",
            "source=cad_boxy",
            "logger=wandb",
            f"output_dir={tmp_path}",
        )
    )
    ids = set()
    for seed, job in enumerate(jobs):
        (records,) = sessions(job.folder)
        started, results = records["run"][0], read_results(job.folder)
        ids.add(started.run_id)
        assert started.run_group == "leaderboard"
        assert {key: value for each in records["config"] for key, value in as_dict(each.update).items()}["seed"] == seed
        assert records["exit"][0].exit_code == 0

        history = [as_dict(record.item) for record in records["history"]]
        for key in ("loss", "classification", "alignment_low", "alignment_high", "val_accuracy", "lr"):
            assert [each[key] for each in history if key in each] == [row[key] for row in read_metrics(job.folder)]
        assert history[-2]["test/scan/class_mean"] == results["accuracy"]["scan"]["class_mean"]
        counts = [row[2] for row in stored_table(job.folder, "confusion_2_table")["data"]]
        assert counts == [count for row in results["accuracy"]["scan"]["confusion"] for count in row]
        mistakes = stored_table(job.folder, "misclassified")["data"]
        assert mistakes and all(true != predicted for _, _, true, predicted, _ in mistakes)
        assert any(entry.path.endswith(".pts.json") for each in records["artifact"] for entry in each.manifest.contents)
    assert len(ids) == 2

    (records,) = sessions(tmp_path)
    assert (records["run"][0].run_group, records["run"][0].job_type) == ("leaderboard", "report")
    (row,) = [row for row in stored_table(tmp_path, "table")["data"] if row[0] == "SUG"]
    assert "±" in row[-1]


def test_a_failed_run_is_marked_as_failed(tiny, tmp_path):
    with pytest.raises(UserError, match="finite"):
        pointdg.train(*tiny("logger=wandb", "optimizer.lr=1e30"), output_dir=tmp_path)
    assert sessions(tmp_path)[0]["exit"][0].exit_code == 1


def test_a_finished_run_is_logged_afterwards_and_only_once(tiny, tmp_path):
    pointdg.train(*tiny(), output_dir=tmp_path)
    assert not (tmp_path / "wandb").exists()
    for _ in range(2):
        pointdg.train(*tiny("logger=wandb"), output_dir=tmp_path)
    (records,) = sessions(tmp_path)
    assert len(records["history"]) == 4
