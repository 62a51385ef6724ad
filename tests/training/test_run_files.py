"""Several runs at one `save_model`, and never losing a model."""

import pytest

import onmt
from onmt.bin import train
from onmt.checkpoint.averaging import average_checkpoints
from onmt.training import run_files
from onmt.training.run_files import RunFiles
from tests.support import flags, sample_lines, tiny_config, write
from tests.training.runs import assert_same_state, records


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("model_*") if path.is_file()}


@pytest.fixture
def config(tmp_path):
    """Of a run that has finished, with checkpoints at steps 2 and 4."""
    config = tiny_config(tmp_path, pairs=40, layers=1, train_steps=4, save_checkpoint_steps=2, report_every=2)
    onmt.train(config)
    return config


@pytest.fixture
def disk_fills(monkeypatch):
    def fail(_, path):
        raise onmt.UserError(f"Cannot write {path}: No space left on device.")

    return lambda: monkeypatch.setattr(run_files, "save_checkpoint", fail)


def test_another_runs_checkpoints_move_to_a_folder(tmp_path, config, capsys):
    first = contents(tmp_path)
    assert train.main(flags(config | {"transforms": "moses"})) == 2  # a run that cannot start moves nothing
    assert onmt.train(config, train_from="latest").step == 4
    assert contents(tmp_path) == first
    assert train.main(flags(config | {"train_steps": 1, "overwrite": True})) == 0
    assert f"now in {tmp_path / 'model_earlier'}." in capsys.readouterr().err
    second = contents(tmp_path)
    assert sorted(second) == ["model_best.pt", "model_metrics.jsonl", "model_step_1.pt"]
    onmt.train(config, train_from=tmp_path / "model_earlier" / "model_step_2.pt", train_steps=3)
    assert (contents(tmp_path / "model_earlier"), contents(tmp_path / "model_earlier-2")) == (first, second)
    assert [record["step"] for record in run_files.read_records(tmp_path / "model_metrics.jsonl")] == [3, 3]


def test_a_script_may_take_any_file_beside_save_model_for_the_last_checkpoint(tmp_path, config):
    """Locomotive resumes from, averages and ships whichever `*.pt` its folder lists last."""
    before = contents(tmp_path)
    assert average_checkpoints(sorted(tmp_path.glob("*.pt"))).weights
    for name in ("model_best.pt", "model_step_2.pt"):
        result = onmt.train(config, train_from=tmp_path / name, train_steps=6, learning_rate=0.01)
        assert [record["step"] for record in records(result)] == [2, 4, 6]
    assert_same_state(result.last_checkpoint, tmp_path / "model_earlier" / "model_step_6.pt")
    assert before["model_best.pt"] in contents(tmp_path).values()


def test_the_starting_model_outlasts_rotation_and_a_resume(tmp_path, config):
    start = (tmp_path / "model_step_4.pt").read_bytes()
    onmt.train(config, train_from=tmp_path / "model_step_4.pt", keep_checkpoint=2, train_steps=10)
    assert RunFiles(config["save_model"]).steps() == [4, 8, 10]
    onmt.train(config, train_from="latest", keep_checkpoint=1, train_steps=12)
    assert RunFiles(config["save_model"]).steps() == [4, 12] and contents(tmp_path)["model_step_4.pt"] == start


def test_overwriting_deletes_only_after_a_save_and_never_the_start(tmp_path, config, disk_fills, monkeypatch):
    before = contents(tmp_path)
    anew = {"train_from": tmp_path / "model_step_4.pt", "reset_optim": "all", "overwrite_checkpoints": True}
    disk_fills()
    with pytest.raises(onmt.UserError, match="No space"):
        onmt.train(config, **anew)
    assert contents(tmp_path) == before
    monkeypatch.undo()
    onmt.train(config, **anew)
    assert contents(tmp_path / "model_earlier") == {"model_step_4.pt": before["model_step_4.pt"]}
    onmt.train(config, overwrite_checkpoints=True, train_steps=1)
    assert RunFiles(config["save_model"]).steps() == [1] and not (tmp_path / "model_earlier-2").exists()
    last = contents(tmp_path)
    disk_fills()
    with pytest.raises(onmt.UserError, match="No space"):
        onmt.train(config, overwrite_checkpoints=True, train_steps=1)
    assert contents(tmp_path / "model_earlier-2") == last


def test_a_run_with_no_step_to_take_is_refused_unless_it_is_done(tmp_path, config):
    before = contents(tmp_path)
    with pytest.raises(onmt.UserError, match="at step 2 already"):
        onmt.train(config, train_from=tmp_path / "model_step_2.pt", train_steps=2)
    with pytest.raises(onmt.UserError, match="at step 4 already"):
        onmt.train(config, train_from=tmp_path / "model_step_4.pt", save_model=tmp_path / "next")
    for language in ("fr", "en"):
        write(tmp_path / f"train.{language}", sample_lines(f"train.{language}", 60))
    with pytest.raises(onmt.UserError, match=r"has finished, on other data.*leave train_from out"):
        onmt.train(config, train_from="latest")
    assert contents(tmp_path) == before


def test_the_log_never_goes_into_a_corpus_or_the_metrics(tmp_path):
    config = tiny_config(tmp_path)
    for name, message in (("train.fr", "also an input"), ("model_metrics.jsonl", "where log_file goes")):
        with pytest.raises(onmt.UserError, match=message):
            onmt.train(config, log_file=tmp_path / name)
    assert (tmp_path / "train.fr").read_text().splitlines() == sample_lines("train.fr", 300)


def test_two_runs_cannot_share_save_model(tmp_path):
    config = tiny_config(tmp_path)
    with RunFiles(config["save_model"]).locked(), pytest.raises(onmt.UserError, match="Another run"):
        onmt.train(config)
