"""Where a run's events go. The trackers are the real libraries, writing to a local folder."""

import json
import logging
import sys

import pytest

import onmt
from onmt.config.train_config import TrainConfig
from onmt.events import Measured, Started, TableImported, emit
from onmt.training.reporting import reporting
from onmt.training.run_files import RunFiles, read_records
from onmt.training.writers.trackers import TensorBoardWriter
from tests.support import tiny_config


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    folders = {f"WANDB_{name}_DIR": str(tmp_path / name) for name in ("CACHE", "CONFIG", "DATA")}
    wandb = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", **folders}
    mlflow = {"MLFLOW_TRACKING_URI": (tmp_path / "mlruns").as_uri(), "MLFLOW_ALLOW_FILE_STORE": "true"}
    for name, value in (wandb | mlflow | {"MLFLOW_DISABLE_TELEMETRY": "true"}).items():
        monkeypatch.setenv(name, value)


def train_resume_and_start_anew(folder, **options):
    """The perplexities of the first run, by step."""
    config = tiny_config(folder, pairs=40, layers=1, report_every=1, **options)
    onmt.train(config, train_steps=1)
    metrics = read_records(onmt.train(config, train_steps=2, train_from="latest").metrics)
    onmt.train(config, train_steps=1, seed=2)
    return [(record["step"], record["ppl"]) for record in metrics if record["kind"] == "train"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:mlflow")
def test_mlflow_gets_one_run_however_often_training_resumes(tmp_path):
    mlflow = pytest.importorskip("mlflow")
    expected = train_resume_and_start_anew(tmp_path, mlflow_experiment="fr-en")
    client = mlflow.MlflowClient()
    runs = client.search_runs([client.get_experiment_by_name("fr-en").experiment_id], order_by=["params.seed"])
    assert [(run.data.params["seed"], run.info.status) for run in runs] == [("1", "FINISHED"), ("2", "FINISHED")]
    assert [(each.step, each.value) for each in client.get_metric_history(runs[0].info.run_id, "train/ppl")] == expected
    assert "valid/accuracy" in runs[0].data.metrics


def test_wandb_gets_one_run_however_often_training_resumes(tmp_path, monkeypatch):
    wandb, sent = pytest.importorskip("wandb"), {}
    finish = wandb.Run.__exit__

    def finish_and_remember(run, *error):
        sent.setdefault(run.id, []).append((run.summary["step"], run.summary["train/ppl"]))
        assert (run.project, run.config["learning_rate"]) == ("fr-en", 0.01)
        return finish(run, *error)

    monkeypatch.setattr(wandb.Run, "__exit__", finish_and_remember)
    try:
        expected = train_resume_and_start_anew(tmp_path, wandb_project="fr-en")
    finally:
        wandb.teardown()
    assert len(sent) == 2 and next(iter(sent.values())) == expected
    assert {path.stem for path in tmp_path.glob("wandb/offline-run-*/*.wandb")} == {f"run-{each}" for each in sent}


def test_a_missing_tracker_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(onmt.UserError, match="the extra 'wandb'"):
        onmt.train(tiny_config(tmp_path, wandb_project="fr-en"))
    assert not (tmp_path / "onmt_cache").exists()


def test_the_files_and_the_log_outlive_a_trackers_failure(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(TensorBoardWriter, "send", lambda *_: 1 / 0)
    config = TrainConfig.parse(tiny_config(tmp_path, tensorboard=True, tensorboard_log_dir=tmp_path / "board"))
    files, facts = RunFiles(config.run.save_model), {"side": "src", "coverage": "half"}
    with caplog.at_level(logging.INFO), reporting(config, files):
        emit(TableImported(facts))
        emit(Started(0, 9))
        for step in (1, 2):
            emit(Measured("train", step, 0.5, {"ppl": 3.0, "mine/risk": 0.25, "lr": None, "accuracy": float("nan")}))
    assert caplog.text.count("TensorBoard has failed") == 1 and "2/9, epoch 0.50: ppl 3; mine/risk 0.25" in caplog.text
    with reporting(config, files):
        emit(Started(1, 9))
    assert json.loads(files.metrics.read_text()) == {
        "step": 1,
        "kind": "train",
        "epoch": 0.5,
        "ppl": 3,
        "mine/risk": 0.25,
    }
    assert files.imported_tables() == [facts]
