import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from unittest import mock

import filelock
import pytest
import torch

import onmt
from onmt.checkpoint.storage import load_checkpoint
from onmt.experiments.slurm import SlurmRun
from onmt.training.run_files import read_records
from tests.experiments.support import LENGTH_METRIC, MATCHING, experiment_file, modification_times, plan, results, run
from tests.support import command_line, sample_lines, write

# A loss that, while the file `gate` exists, says when it reaches step 15 or so, and waits there.
# It also sends itself each of the signals that the file `signals` lists, once.
GATED = """
import pathlib, signal, time
from onmt.losses import Loss, register_loss

gate = pathlib.Path({gate!r})

@register_loss("gated")
class Gated(Loss):
    calls = 0

    def forward(self, run):
        self.calls += self.training
        if self.calls == 16 and gate.exists():
            gate.with_name("reached").touch()
            while gate.exists():
                time.sleep(0.02)
        if self.calls == 5 and (listed := gate.with_name("signals")).exists() and listed.read_text():
            name, _, rest = listed.read_text().partition("\\n")
            listed.write_text(rest)
            signal.raise_signal(signal.Signals[name])
        return run.encoder_states.square().sum() * 1e-3
"""


def gated_experiment(folder):
    plugin = write(folder / "gated.py", [GATED.format(gate=str(folder / "gate"))])
    gated = {"from": "baseline", "plugins": [plugin], "losses": {"gated": {}}}
    return experiment_file(folder, variants={"baseline": {}, "gated": gated})


def wait_for(path):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def last_weights(training):
    return load_checkpoint(training.files.at_step(training.outcome()["steps"])).weights


def same(one, other):
    return all(torch.equal(one[name], other[name]) for name in one)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    path = gated_experiment(tmp_path_factory.mktemp("undisturbed"))
    assert run(path) == 0
    return path


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_experiment_goes_on_to_the_same_end(tmp_path, undisturbed, signal_number):
    path, gate = gated_experiment(tmp_path), tmp_path / "gate"
    first, second = (arm.runs[0].training for arm in plan(path).arms)
    gate.touch()
    with subprocess.Popen(command_line("experiment", "-config", path)) as process:
        try:
            wait_for(tmp_path / "reached")
            process.send_signal(signal_number)
            if signal_number == signal.SIGTERM:
                time.sleep(1)  # for the signal to be passed on
                gate.unlink()
            assert process.wait(60) == (143 if signal_number == signal.SIGTERM else -signal.SIGKILL)
            # The run itself ends with its experiment, even from behind a closed gate.
            filelock.FileLock(second.folder / ".model.lock").acquire(timeout=60).lock.release()
        finally:
            process.kill()
            gate.unlink(missing_ok=True)
    assert first.is_finished and not second.is_finished
    (saved_step,), finished = second.files.steps(), modification_times(first.folder, "*.*")
    assert (saved_step == 10) if signal_number == signal.SIGKILL else (10 < saved_step < 20)

    assert run(path) == 0
    assert modification_times(first.folder, "*.*").items() >= finished.items()
    assert second.log.read_text().count("Step 10/30") == 1
    assert results(path)["summary"] == results(undisturbed)["summary"]
    assert same(last_weights(second), last_weights(plan(undisturbed).arms[1].runs[0].training))


def test_a_variant_goes_on_from_the_best_checkpoint_of_another(undisturbed):
    first, second = (arm.runs[0].training for arm in plan(undisturbed).arms)
    assert load_checkpoint(second.checkpoint()).options["train_from"] == str(first.folder / "model_best.pt")
    assert [each["steps"] for each in results(undisturbed)["runs"]] == [30, 30]


def test_a_decoding_sweep_does_not_train_again(tmp_path):
    path = experiment_file(tmp_path, variants={"baseline": {}})
    assert run(path) == 0
    models, (greedy,) = modification_times(tmp_path), modification_times(tmp_path / "out", "translations/*.txt").items()
    assert run(path, "-grid", "{translate.beam_size: [1, 3]}", "-variants.short", "{translate.max_length: 2}") == 0
    assert modification_times(tmp_path) == models
    assert greedy in modification_times(tmp_path / "out", "translations/*.txt").items()

    checkpoint = plan(path).arms[0].runs[0].training.checkpoint()
    expected = onmt.Translator.load(checkpoint).translate(sample_lines("test.fr", 20), beam_size=3)
    long, short, beam, _ = results(path)["runs"]
    assert (tmp_path / "out" / beam["folder"] / beam["translations"]["test"]).read_text().splitlines() == expected
    assert short["scores"]["test"]["chrF"] < long["scores"]["test"]["chrF"]


def test_a_multilingual_model_is_tested_directly_and_by_a_pivot_on_a_users_metric(tmp_path):
    french, english = (str(tmp_path / name) for name in ("test.fr", "test.en"))
    tests = {
        "direct": {"src": french, "ref": english, "tgt_lang": "en"},
        "round trip": {"src": french, "ref": french, "tgt_lang": "fr", "through": "en"},
    }
    evaluate = {"metrics": ["length"], "plugins": [write(tmp_path / "metric.py", [LENGTH_METRIC])]}
    train = {"src_lang": "fr", "tgt_lang": "en", "data.sample.both_ways": True}
    path = experiment_file(tmp_path, variants={"baseline": {}}, train=train, tests=tests, evaluate=evaluate)
    assert run(path) == 0
    (planned,) = plan(path).arms[0].runs
    translator = onmt.Translator.load(planned.training.checkpoint(), beam_size=1)
    direct = translator.translate(sample_lines("test.fr", 20), tgt_lang="en")
    outputs = [each.path.read_text(encoding="utf-8").splitlines() for each in planned.decodings.values()]
    assert outputs == [direct, translator.translate(direct, tgt_lang="fr")] and outputs[0] != outputs[1]
    validations = [each for each in read_records(planned.training.files.metrics) if each["kind"] == "valid"]
    assert results(path)["runs"][0]["best_step"] == min(validations, key=lambda each: each["length"])["step"]


def test_a_seed_fixes_all_but_the_variant_and_a_copy_is_not_distinguishable(tmp_path):
    variants = {"baseline": {}, "copy": {}, "weightless": {"losses": {"sentence_matching": {"weight": 0}}}}
    train = {"embeddings_type": "word2vec", "word2vec_epochs": 2, "train_steps": 10}
    path = experiment_file(tmp_path, variants=variants, seeds=[1, 2], train=train)
    assert run(path, "-jobs", "2") == 0
    baseline, _, weightless = ([last_weights(each.training) for each in arm.runs] for arm in plan(path).arms)
    assert all(map(same, baseline, weightless, strict=True)) and not same(*baseline)
    assert [row["verdict"]["outcome"] for row in results(path)["summary"][1:]] == ["not distinguishable"] * 2
    assert "equivalent within 0.00" in (tmp_path / "out" / "results.md").read_text(encoding="utf-8")


def test_measuring_pressure_does_not_change_training(tmp_path):
    path = experiment_file(tmp_path, variants={"matching": MATCHING})
    assert run(path) == 0
    training = plan(path).arms[0].runs[0].training
    assert "pressure/sentence_matching" in training.files.metrics.read_text()
    plain = onmt.train(tmp_path / "base.yaml", **MATCHING)
    assert same(last_weights(training), load_checkpoint(plain.last_checkpoint).weights)


def test_a_failed_run_stops_no_other_and_is_reported(tmp_path, capsys):
    def crashing(name, statement):
        source = GATED.replace("self.calls += self.training", statement).format(gate="gate")
        return {"plugins": [write(tmp_path / name, [source])], "losses": {"gated": {}}}

    variants = {
        "baseline": {},
        "raises": crashing("raises.py", "1 / 0"),
        "later": {"from": "raises"},
        "dies": crashing("dies.py", "import os; os.kill(os.getpid(), 9)"),
        "matching": MATCHING,
    }
    path = experiment_file(tmp_path, variants=variants, train={"train_steps": 5})
    assert run(path) == 1
    assert "3 of 5 runs failed" in capsys.readouterr().err
    runs = results(path)["runs"]
    assert [each["status"] for each in runs] == ["finished", "failed", "failed", "failed", "finished"]
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    for reason in ("division by zero", "goes on from has failed", "signal 9"):
        assert reason in report


def test_a_report_can_be_had_before_any_run_ends(tmp_path):
    path = experiment_file(tmp_path, grid={"dropout": [0, 0.1]})
    assert run(path, "-report_only") == 0
    assert {each["status"] for each in results(path)["runs"]} == {"unfinished"}
    assert not (tmp_path / "out" / "runs").exists()


@pytest.mark.skipif(os.name == "nt", reason="submitit needs POSIX")
def test_under_submitit_a_run_outlasts_preemption_and_the_time_limit(tmp_path, undisturbed):
    pytest.importorskip("submitit")
    path = gated_experiment(tmp_path)
    shutil.copytree(undisturbed.parent / "out" / "runs", tmp_path / "out" / "runs")  # the baseline is the same
    signals = write(tmp_path / "signals", ["SIGTERM", "SIGUSR2"])
    assert run(path, "-executor", "slurm", "-slurm", "{cluster: local, timeout_min: 60}") == 0
    assert not Path(signals).read_text()
    assert "Requeued" in "".join(log.read_text() for log in (tmp_path / "out" / "slurm").glob("*.out"))
    training = plan(path).arms[1].runs[0].training
    assert len(re.findall(r"Going on from \S+_step_\d\.pt", training.log.read_text())) == 2
    assert results(path)["summary"] == results(undisturbed)["summary"]


@pytest.mark.parametrize(
    ("train", "slurm", "gpus"),
    [
        ({"device": "auto"}, {}, 1),
        ({"device": "cuda", "world_size": 2}, {}, 2),
        ({}, {}, None),
        ({"device": "auto"}, {"gpus_per_node": 0}, None),
        ({"device": "auto"}, {"slurm_gres": "gpu:a100:1"}, None),
    ],
)
def test_slurm_is_asked_for_the_gpus_that_a_run_would_use(tmp_path, monkeypatch, train, slurm, gpus):
    monkeypatch.setattr(pytest.importorskip("submitit"), "AutoExecutor", executor := mock.Mock())
    SlurmRun(plan(experiment_file(tmp_path, train=train)).jobs()[0], tmp_path, slurm)
    assert executor().update_parameters.call_args.kwargs.get("gpus_per_node") == gpus


def test_a_misspelt_slurm_parameter_is_explained(tmp_path, capsys):
    pytest.importorskip("submitit")
    path = experiment_file(tmp_path, slurm={"cluster": "local", "time_out": 5})
    assert run(path, "-executor", "slurm") == 2
    assert "time_out" in capsys.readouterr().err
