"""The bookkeeping around CUDA graphs, on a CPU. A recording of operations stands in for each graph."""

import contextlib
from unittest import mock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import onmt
from onmt.training import setup
from onmt.training.graphs import Graphs
from onmt.training.probe import Probe
from tests.losses.computing import make, with_origins
from tests.models.several_passes import term_and_gradients
from tests.support import EXAMPLES, MODELS, TRANSFORMER, tiny_config, tiny_model
from tests.training.runs import weights


class Recording(TorchDispatchMode):
    """As in a graph, capturing writes to no tensor, and replaying runs no Python and uses the same memory."""

    def capture_begin(self, pool, capture_error_mode):
        self.operations = []
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        assert operation is not torch.ops.aten._local_scalar_dense.default, "the host waits for a value"
        schema, keywords = operation._schema, keywords or {}
        if not schema.is_mutable:
            result = operation(*arguments, **keywords)
        elif schema.returns:
            result = next((keywords[each.name] for each in schema.arguments if each.is_out), arguments[0])
        else:
            result = None
        if not operation.is_view:
            self.operations.append((operation, arguments, keywords, None if schema.is_mutable else result))
        return result

    @torch.no_grad()
    def replay(self):
        for operation, arguments, keywords, kept in self.operations:
            result = operation(*arguments, **keywords)
            for old, new in zip(tree_leaves(kept), tree_leaves(result), strict=False):
                if isinstance(old, torch.Tensor):
                    old.data.copy_(new)


@pytest.fixture(autouse=True)
def without_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Recording)
    for name in ("Stream", "stream", "current_stream", "graph_pool_handle"):
        monkeypatch.setattr(torch.cuda, name, mock.MagicMock())
    monkeypatch.setattr(torch.random, "fork_rng", lambda *_, **__: contextlib.nullcontext())


@pytest.mark.parametrize("frozen", [None, "encoder"])
@pytest.mark.parametrize("name", [name for name in MODELS if name != "impact"])
def test_replays_give_the_direct_gradients(name, frozen):
    def results(replays):
        model = tiny_model(MODELS[name], dtype=torch.float32)
        if frozen:
            model.get_submodule(frozen).requires_grad_(False)
        graphs = Graphs(model, torch.float32) if replays else None
        updates = ([EXAMPLES], [EXAMPLES[::-1], EXAMPLES[:2]], [EXAMPLES * 3, EXAMPLES])
        found = [term_and_gradients(model, graphs, batches, torch.float32) for batches in updates]
        assert not replays or len(graphs.recordings) == 9  # three shapes, three passes
        return found

    torch.testing.assert_close(results(replays=True), results(replays=False), atol=1e-4, rtol=1e-4)


def test_the_check_of_graphs_holds_with_dropout_and_sampling():
    compute, losses = make(TRANSFORMER | {"layers": 1}, {"minimum_risk": {"sentences": 2}, "consistency": {}})
    compute.model.follow_schedule(0.5, 0.5, 0)
    probe, graphs = Probe(compute.float(), torch.float32), Graphs(compute.model, torch.float32)
    losses |= {"consistency": 100}
    assert graphs.agree_with_direct(lambda: probe.model_gradient(losses, with_origins(EXAMPLES), 1))
    assert compute.model.encoder.embeddings.dropout.active_rate == 0.5


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_run_checks_its_graphs_before_it_trusts_them(tmp_path, monkeypatch, caplog, is_broken):
    options = {"optim": "sgd", "learning_rate": 0.1, "dropout": 0, "attention_dropout": 0, "train_steps": 2}
    config = tiny_config(tmp_path, **options, layers=1, losses={"sentence_matching": {}}, share_vocab=True)
    direct, replays, replay = onmt.train(config), [], Recording.replay
    monkeypatch.setattr(setup, "_graphs", lambda model, dtype, *_: Graphs(model, dtype))
    monkeypatch.setattr(Recording, "replay", lambda graph: replays.append(is_broken or replay(graph)))
    torch.testing.assert_close(
        weights(onmt.train(config, save_model=tmp_path / "b")), weights(direct), atol=1e-5, rtol=0
    )
    assert (len(replays), "goes without them" in caplog.text) == ((2, True) if is_broken else (6, False))
