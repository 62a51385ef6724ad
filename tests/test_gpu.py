"""A GPU gives the CPU's results."""

import pytest
import torch

import onmt
from onmt.training.graphs import Graphs
from onmt.training.update import Updater
from tests.models.several_passes import term_and_gradients
from tests.support import ARCHITECTURES, EXAMPLES, MODELS, sample_lines, tiny_config, tiny_model
from tests.training.runs import EVERY_LOSS, records, weights

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
each_architecture = pytest.mark.parametrize("architecture", ARCHITECTURES)
GRAPHS = {"device": "cuda", "cuda_graphs": True}
EXACT = {
    "optim": "sgd",
    "learning_rate": 0.1,
    "dropout": 0,
    "attention_dropout": 0,
    "losses": {"sentence_matching": {}, "semantic_regression": {}},
}


@pytest.fixture(autouse=True)
def without_tf32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.fixture(autouse=True)
def graphs_pass_their_own_check(caplog):
    yield
    assert not any("goes without them" in record.getMessage() for record in caplog.get_records("call"))


@pytest.mark.parametrize("architecture", MODELS.values(), ids=MODELS)
def test_updates_equal_the_cpus(tmp_path, architecture):
    runs = {"cpu": {"device": "cpu"}, "graphs": GRAPHS, "direct": GRAPHS | {"cuda_graphs": False}}
    cpu, graphs, direct = (
        weights(onmt.train(tiny_config(tmp_path / name, architecture, **EXACT, **own, share_vocab=True)))
        for name, own in runs.items()
    )
    torch.testing.assert_close(graphs, cpu, atol=1e-4, rtol=0)
    torch.testing.assert_close(direct, cpu, atol=1e-4, rtol=0)


@each_architecture
@pytest.mark.parametrize(
    "options",
    [
        {"accum_count": 3, "share_decoder_embeddings": True, "batch_type": "tokens", "batch_size": 100},
        {"losses": {"sentence_matching": {"pressure": 0.5}}, "pressure_every": 2, "valid_steps": 2},
        {"losses": {}, "freeze_encoder": True},
        {"losses": {"sentence_matching": {"target": "encoder"}, "cross_const": {}, "simcut": {}}, "share_vocab": True},
    ],
    ids=["accumulated", "pressure", "frozen", "further passes"],
)
def test_graphs_change_no_update(tmp_path, architecture, options):
    config = tiny_config(tmp_path, ARCHITECTURES[architecture], **EXACT | options, device="cuda")
    replayed, direct = (
        weights(onmt.train(config, cuda_graphs=flag, save_model=tmp_path / str(flag))) for flag in (True, False)
    )
    torch.testing.assert_close(replayed, direct, atol=1e-4, rtol=0)


@each_architecture
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_further_passes_leave_the_first_ones_graph_alone(architecture, dtype):
    model = tiny_model(ARCHITECTURES[architecture], dtype=torch.float32).cuda()
    graphs = Graphs(model, dtype)
    for batches in ([EXAMPLES], [EXAMPLES[:2], EXAMPLES * 9], [EXAMPLES[::-1]]):
        replayed, direct = (term_and_gradients(model, each, batches, dtype)[1] for each in (graphs, None))
        one, other = (torch.cat([found[name].flatten() for name in direct]) for found in (replayed, direct))
        assert (one - other).norm() < (1e-4 if dtype == torch.float32 else 0.05) * other.norm()
        for weight in model.parameters():  # which the graphs must read anew
            weight.data.mul_(0.7)


@each_architecture
def test_a_graphs_dropout_follows_the_seed(architecture):
    model = tiny_model(ARCHITECTURES[architecture], dtype=torch.float32).cuda()
    model.follow_schedule(0.3, 0.3, 0)
    graphs = Graphs(model, torch.float32)
    first, other, again = (term_and_gradients(model, graphs, [EXAMPLES], torch.float32, seed)[0] for seed in (1, 2, 1))
    assert first == again != other


@each_architecture
def test_graphs_follow_a_change_of_dropout(tmp_path, architecture):
    options = EXACT | GRAPHS | {"dropout": [0.5, 0], "dropout_steps": [0, 3], "save_checkpoint_steps": 3}
    config = tiny_config(tmp_path, ARCHITECTURES[architecture], pairs=16, **options)
    whole = onmt.train(config)
    direct = onmt.train(config, cuda_graphs=False, train_from=tmp_path / "model_step_3.pt", save_model=tmp_path / "b")
    torch.testing.assert_close(weights(whole), weights(direct), atol=1e-4, rtol=0)


@each_architecture
def test_gradients_are_made_without_waiting_for_the_gpu(tmp_path, monkeypatch, architecture):
    accumulate, calls = Updater._backward, []

    def forbidding_waits(*arguments):
        calls.append(arguments)
        torch.cuda.set_sync_debug_mode("error" if len(calls) > 1 else "default")
        try:
            return accumulate(*arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    losses = {name: options for name, options in EVERY_LOSS.items() if name != "minimum_risk"}  # it reads its samples
    monkeypatch.setattr(Updater, "_backward", forbidding_waits)
    onmt.train(tiny_config(tmp_path, ARCHITECTURES[architecture], losses=losses, share_vocab=True, **GRAPHS))
    assert len(calls) == 6


@each_architecture
@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
@pytest.mark.parametrize("graphs", [False, True])
def test_half_precision_trains_validates_and_resumes(tmp_path, architecture, dtype, graphs):
    options = {
        "gpu_ranks": [0],
        "model_dtype": dtype,
        "cuda_graphs": graphs,
        "losses": EVERY_LOSS,
        "share_vocab": True,
        "optim": "muon",
        "average_decay": 0.1,
    }
    config = tiny_config(tmp_path, ARCHITECTURES[architecture], **options, valid_metrics=["BLEU"], report_every=20)
    onmt.train(config, train_steps=20)
    first, *_, last = records(onmt.train(config, train_steps=60, train_from="latest"))
    assert last["ppl"] < first["ppl"] and last["skipped"] < 15


@each_architecture
@pytest.mark.parametrize(
    "options", [{}, {"random_sampling_topk": 5, "seed": 1}, {"block_ngram_repeat": 2, "replace_unk": True}]
)
def test_translations_equal_the_cpus(trained, architecture, options):
    lines = sample_lines("test.fr", 100)
    cpu, gpu = (onmt.Translator.load(trained(architecture), gpu=gpu, **options).translate(lines) for gpu in (-1, 0))
    assert sum(a == b for a, b in zip(cpu, gpu, strict=True)) >= 97


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_give_one_gpus_update(tmp_path):
    config = tiny_config(tmp_path, **EXACT)
    one = onmt.train(config, gpu_ranks=[0], accum_count=2, save_model=tmp_path / "one")
    torch.testing.assert_close(
        weights(onmt.train(config, world_size=2, gpu_ranks=[0, 1])), weights(one), atol=1e-5, rtol=0
    )
