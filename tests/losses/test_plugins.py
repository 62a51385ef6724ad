"""Users' own losses, with the code of the manual's page."""

import json
import re
import shlex

import pytest
import torch

import onmt
from onmt.bin import train
from onmt.checkpoint.storage import load_checkpoint
from onmt.losses import compute
from tests.support import ROOT, flags, sample_lines, tiny_config, write
from tests.training.runs import assert_same_state, records, weights

PAGE = (ROOT / "docs" / "own_loss.md").read_text(encoding="utf-8")
LENGTH_LOSS, HARD_SENTENCES, R_DROP, DISTILLATION, MINIMUM_RISK = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def plugin(folder, name, expression):
    lines = ["import torch", "from onmt.losses import *", f"@register_loss({name!r})", "class Mine(Loss):"]
    return write(folder / f"{name}.py", [*lines, "    def forward(self, run):", f"        return {expression}"])


def test_the_pages_command_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config").symlink_to(ROOT / "config")
    write(tmp_path / "length_loss.py", [LENGTH_LOSS])
    words = shlex.split(re.search(r"```bash\nonmt_train (.*?)```", PAGE, re.DOTALL)[1].replace("\\\n", ""))
    assert train.main([*words, *flags({"data": tiny_config(tmp_path)["data"], "train_steps": 2})]) == 0
    assert load_checkpoint("runs/length/model_best.pt").heads["length_prediction.head.0.weight"].shape == (64, 128)


def test_a_plugins_loss_falls_and_resumes_exactly(tmp_path):
    plugins = [write(tmp_path / "a.py", [LENGTH_LOSS]), write(tmp_path / "b.py", [HARD_SENTENCES])]
    losses = {"length_prediction": {"hidden_size": 8}, "hard_sentences": None}
    config = tiny_config(
        tmp_path, plugins=plugins, losses=losses, train_steps=20, report_every=10, save_checkpoint_steps=10
    )
    whole = onmt.train(config)
    first, last = records(whole)
    assert all(last[f"loss/{name}"] < first[f"loss/{name}"] for name in losses)
    resumed = onmt.train(config, train_from=tmp_path / "model_step_10.pt", save_model=tmp_path / "again")
    assert_same_state(whole.last_checkpoint, resumed.last_checkpoint)


@pytest.mark.parametrize(("name", "code"), [("r_drop", R_DROP), ("distillation", DISTILLATION)], ids=["r_drop", "kd"])
def test_the_pages_objectives_train_as_the_built_in_ones(tmp_path, monkeypatch, name, code):
    monkeypatch.setattr(compute, "derive_seed", lambda seed, _name: seed + 1)  # a loss's noise follows its name
    config = tiny_config(tmp_path, optim="sgd", learning_rate=0.1, train_steps=3)
    options = {"teacher": str(onmt.train(config, seed=2).checkpoint)} if name == "distillation" else {}
    config |= {"plugins": write(tmp_path / "mine.py", [code])}
    ours, theirs = (onmt.train(config, losses={n: options}, save_model=tmp_path / n) for n in (name, f"my_{name}"))
    torch.testing.assert_close(weights(theirs), weights(ours))
    assert records(theirs)[-1][f"loss/my_{name}"] > 0 and not load_checkpoint(ours.checkpoint).heads


@pytest.mark.parametrize("name", ["minimum_risk", "my_minimum_risk"])
def test_minimum_risk_alone_raises_the_samples_score(tmp_path, trained, name):
    losses = {"cross_entropy": {"weight": 0}, name: {"candidates": 4} if name == "minimum_risk" else {}}
    config = tiny_config(tmp_path, pairs=16, losses=losses, plugins=write(tmp_path / "mine.py", [MINIMUM_RISK]))
    config |= {
        "train_from": trained(),
        "reset_optim": "all",
        "train_steps": 20,
        "report_every": 5,
        "learning_rate": 0.002,
    }
    scores = [each[f"{name}/{'score' if name == 'minimum_risk' else 'chrF'}"] for each in records(onmt.train(config))]
    assert scores[-1] > scores[0] + 2


SEEING = """
import json
from torch import nn
from onmt.losses import *

@register_loss("seeing")
class Seeing(Loss):
    def __init__(self, options, setup):
        super().__init__(options, setup)
        self.in_eval_mode = nn.Sequential(nn.Linear(32, 32), nn.Dropout()).eval()
        self.nested = nn.ModuleList([nn.Linear(32, 32).requires_grad_(False), nn.Linear(32, 1)])
        self.first = self.in_eval_mode[0].weight.clone()

    def forward(self, run):
        assert not self.in_eval_mode[1].training and self.in_eval_mode[0].weight.equal(self.first)
        run.log("seen/step", run.step)
        with open(__file__ + ".seen", "a") as seen:
            for each in run.batch.origins:
                print(json.dumps([each.corpus, each.line, each.texts]), file=seen)
        return self.nested[1](self.nested[0](self.in_eval_mode(run.encoder_states))).square().sum()
"""


def test_a_loss_sees_its_step_and_texts_and_its_frozen_parts_stay_frozen_and_unsaved(tmp_path):
    options = {"plugins": write(tmp_path / "seeing.py", [SEEING]), "losses": {"seeing": {}}, "accum_count": 2}
    config = tiny_config(tmp_path, **options, valid_steps=2, report_every=2, save_checkpoint_steps=3)
    result = onmt.train(config)
    assert [record["seen/step"] for record in records(result)] == [1.5, 3.5, 5.5]
    assert set(load_checkpoint(result.checkpoint).heads) == {"seeing.nested.1.weight", "seeing.nested.1.bias"}
    names = {"sample": "train", "valid": "valid"}
    pairs = {key: list(zip(*(sample_lines(f"{n}.{s}") for s in ("fr", "en")), strict=True)) for key, n in names.items()}
    seen = list(map(json.loads, (tmp_path / "seeing.py.seen").read_text().splitlines()))
    assert len(seen) > 200 and all(pairs[corpus][line - 1] == tuple(texts) for corpus, line, texts in seen)
    resumed = onmt.train(config, train_from=tmp_path / "model_step_3.pt", save_model=tmp_path / "again")
    assert_same_state(result.last_checkpoint, resumed.last_checkpoint)


def test_a_checkpoint_never_loads_its_plugin(tmp_path):
    config = tiny_config(tmp_path)
    path = plugin(tmp_path, "once", "run.encoder_states.square().sum()")
    result = onmt.train(config, plugins=[path], losses={"once": {}})
    write(tmp_path / "once.py", [f"open({str(tmp_path / 'ran')!r}, 'w')"])
    onmt.Translator.load(result.checkpoint).translate(["Bonjour"])
    with pytest.raises(onmt.UserError, match=r"unknown loss 'once'.*plugins"):
        onmt.train(config, train_from="latest", train_steps=7)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("PerChunk(lambda chunk: (chunk.logits.argmax(1) != chunk.labels).float().sum())", "no gradient"),
        ("run.encoder_states.detach().sum()", "no gradient"),
        ("run.decoder_states.round().sum()", "no gradient"),
        ("run.encoder_states.sum(1)", "one number.*shape"),
        ("PerChunk(min, run.over(run.batch.examples[1:]))", "other targets"),
        ("1.0", "one number.*float"),
        ("(", r"mine\.py, line 6: SyntaxError"),
    ],
)
def test_an_unusable_loss_is_refused_before_training(tmp_path, expression, message):
    with pytest.raises(onmt.UserError, match=message):
        onmt.train(
            tiny_config(tmp_path, plugins=plugin(tmp_path, "mine", expression), losses={"mine": {"start_step": 99}})
        )
    assert not list(tmp_path.glob("model_*"))
