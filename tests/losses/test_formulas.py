"""Each loss equals its naive formula in float64, in value and in every gradient."""

import itertools
import math

import pytest
import sacrebleu
import torch

from onmt.files import derive_seed
from onmt.losses import TOTAL, ForwardPass, Loss, LossCompute, LossOptions, PerChunk
from onmt.losses.output_layer import CORRECT, NLL
from onmt.runtime import random_stream
from tests.losses import naive
from tests.losses.computing import assert_equal, backward, make, take_gradients, text, with_origins
from tests.support import EXAMPLES, LSTM, TRANSFORMER, tiny_model

SMALL = {"layers": 1, "hidden_size": 8, "word_vec_size": 6}
PROJECTED_AND_TIED = TRANSFORMER | SMALL | {"share_decoder_embeddings": True}


def every(name, **choices):
    return [{name: dict(zip(choices, values, strict=True))} for values in itertools.product(*choices.values())]


STRUCTURES = ["source_1", "source_2", "target_1", "target_2", "both_1"]
LOSSES = [
    *every("cross_entropy", divergence=["ce", "kl", "js"]),
    *every("sentence_matching", structure=STRUCTURES, distance=["hamming", "euclidean", "cosine", "contrastive"]),
    *every("sentence_matching", pooling=["mean"], activation=["sigmoid", "none"], hidden_size=[5]),
    *every(
        "semantic_regression",
        space=["vocabulary", "embedding"],
        pooling=["mean", "sum", "idf"],
        distance=["squared_euclidean", "max_pooling", "dot", "cosine"],
    ),
    *every("sentence_matching", target=["encoder"], distance=["contrastive", "cosine"]),
    {"sentence_matching": {"target": "encoder", "structure": "both_1", "pooling": "sum", "per_token": False}},
    {"bag_of_words": {}},
    {"cross_const": {}},
    {"distillation": {"teacher": "any"}},
    {
        "cross_entropy": {"weight": 0.3},
        "sentence_matching": {"weight": 2},
        "semantic_regression": {"weight": 0.7},
        "bag_of_words": {"weight": 0.1},
    },
    {"cross_entropy": {"weight": 0}, "semantic_regression": {}},
]
each_loss = pytest.mark.parametrize(
    "losses", LOSSES, ids=lambda each: "-".join(f"{k}{[*v.values()]}" for k, v in each.items())
)


@each_loss
@pytest.mark.parametrize(
    ("architecture", "smoothing"), [(LSTM | SMALL, 0), (PROJECTED_AND_TIED, 0.1)], ids=["lstm", "transformer"]
)
def test_value_and_gradient(architecture, smoothing, losses):
    compute, weights = make(architecture, losses, smoothing)
    totals = backward(compute, EXAMPLES, weights, scale=0.25)
    gradients = take_gradients(compute)

    sentences = [naive.Sentence(compute.model, example, smoothing) for example in EXAMPLES]
    terms = {name: getattr(naive, name)(loss, sentences) for name, loss in compute.losses.items() if weights[name]}
    terms[TOTAL] = sum(weights[name] * term for name, term in terms.items())
    (0.25 * terms[TOTAL]).backward()
    likelihood = -sum(each.p[range(len(each.labels)), each.labels].log().sum() for each in sentences)
    correct = sum((each.p.argmax(1) == torch.tensor(each.labels)).sum() for each in sentences)
    assert_equal(totals, terms | {NLL: likelihood, CORRECT: correct})
    assert_equal(gradients, take_gradients(compute))


@each_loss
def test_accumulated_batches_give_one_batchs_gradient(losses):
    compute, weights = make(PROJECTED_AND_TIED, losses)
    backward(compute, EXAMPLES, weights)
    whole = take_gradients(compute)
    for part in (EXAMPLES[:1], EXAMPLES[1:]):
        backward(compute, part, weights)
    parts = take_gradients(compute)
    is_equal = all(torch.allclose(whole[name], parts[name], atol=1e-9) for name in whole)
    assert is_equal != any(getattr(loss.options, "distance", "") == "contrastive" for loss in compute.losses.values())


@pytest.mark.parametrize("architecture", [LSTM | SMALL, PROJECTED_AND_TIED], ids=["lstm", "transformer"])
@pytest.mark.parametrize(
    ("name", "options"),
    [("consistency", {}), ("consistency", {"cutoff": 0.3}), ("r_drop", {}), ("simcut", {"cutoff": 0.3})],
)
def test_losses_with_a_noisy_second_pass(architecture, name, options):
    """The naive passes draw the same noise as the real ones, also for each of two accumulated batches."""
    compute, _ = make(architecture, {name: options})
    model, parts = compute.model, [EXAMPLES[:2], EXAMPLES[2:]]
    model.follow_schedule(0.2, 0.1, 0)
    total = sum(backward(compute, part, {name: 1}, seed=seed)[name] for seed, part in enumerate(parts))
    gradients, expected = take_gradients(compute), 0
    for seed, batch in enumerate(map(model.collator.batch, parts)):
        with random_stream(seed):
            p = model.logits(model(batch.source, batch.target)[1]).softmax(1)
        with random_stream(derive_seed(seed, name)):
            source, target = (side.cut(0.3) if options else side for side in (batch.source, batch.target))
            if name == "simcut":
                source.is_kept[source.layout.offsets[1:] - 1] = target.is_kept[target.layout.offsets[:-1]] = True
            q = model.logits(model(source, target)[1]).softmax(1)
        symmetric = (naive.kl(p, q) + naive.kl(q, p)) / 2
        cross_entropy = torch.nn.functional.cross_entropy(q.log(), batch.labels, reduction="sum", label_smoothing=0.1)
        expected += {"consistency": symmetric, "simcut": naive.kl(p, q), "r_drop": cross_entropy + 5 * symmetric}[name]
    expected.backward()
    assert total > 0
    assert_equal((total, gradients), (expected, take_gradients(compute)))


@pytest.mark.parametrize("architecture", [LSTM | SMALL, PROJECTED_AND_TIED], ids=["lstm", "transformer"])
def test_minimum_risk(architecture, monkeypatch):
    def candidates(source):
        return [[10, 11], [], [10, 11], [source[0], 14, 15]]

    monkeypatch.setattr(ForwardPass, "sample", lambda _, sources, *__: list(map(candidates, sources)))
    compute, _ = make(architecture, {"minimum_risk": {"sharpness": 0.3}})
    total = backward(compute, with_origins(EXAMPLES), {"minimum_risk": 1})["minimum_risk"]
    gradients, expected = take_gradients(compute), 0
    for source, target in EXAMPLES:
        sentences = [naive.Sentence(compute.model, (source, each), 0) for each in candidates(source)[1:]]
        shares = [each.p[range(len(each.labels)), each.labels].prod() ** 0.3 for each in sentences]
        costs = [1 - sacrebleu.sentence_chrf(text(each.words), [text(target)]).score / 100 for each in sentences]
        expected += (
            (len(target) + 1) * sum(share * cost for share, cost in zip(shares, costs, strict=True)) / sum(shares)
        )
    expected.backward()
    assert_equal((total, gradients), (expected, take_gradients(compute)))


@pytest.mark.parametrize("architecture", [LSTM | SMALL, PROJECTED_AND_TIED], ids=["lstm", "transformer"])
def test_samples_come_as_often_as_their_log_probabilities_say(architecture):
    class Sampling(Loss):
        def forward(self, run):
            for source, drawn in zip(sources, run.sample(sources, 3000), strict=True):
                short = [[], [7], [9]]
                likelihoods = run.over([(source, each) for each in short]).log_probabilities().exp()
                assert [drawn.count(each) / 3000 for each in short] == pytest.approx(likelihoods.tolist(), abs=0.03)
                assert likelihoods[1] > 0.06
            return run.encoder_states.sum()

    model, sources = tiny_model(architecture), [[5, 6], [20]]
    model.generator.bias.data[[model.vocabs.tgt.eos, 7]] += 4
    LossCompute(model, {"sampling": Sampling(LossOptions(), None)})(model.collator.batch(EXAMPLES), {"sampling": 1})
    assert model.training


def test_any_combination_of_the_named_sums_has_its_own_gradient():
    compute, _ = make(PROJECTED_AND_TIED, {"semantic_regression": {}, "sentence_matching": {}, "cross_const": {}})
    planned = {"cross_entropy": 1, "semantic_regression": 3, "sentence_matching": 1, "cross_const": 1}
    sums = compute(compute.model.collator.batch(EXAMPLES), planned)
    sums[TOTAL].backward(retain_graph=True)
    (2 * sums["semantic_regression"] - sums["cross_const"] + sums["sentence_matching"] + sums[TOTAL]).backward()
    combined = take_gradients(compute)
    backward(
        compute, EXAMPLES, {"cross_entropy": 2, "semantic_regression": 8, "sentence_matching": 3, "cross_const": 1}
    )
    assert_equal(combined, take_gradients(compute))


def test_a_hook_on_any_weight_sees_its_whole_gradient():
    compute, weights = make(PROJECTED_AND_TIED, {"sentence_matching": {}, "consistency": {}})
    seen = {}
    for name, weight in compute.named_parameters():
        weight.register_hook(lambda gradient, name=name: seen.__setitem__(name, gradient.clone()))
    backward(compute, EXAMPLES, weights)
    assert_equal(seen, take_gradients(compute))


def test_a_parametrised_output_layer_learns():
    compute, weights = make(LSTM | SMALL, {})
    generator = torch.nn.utils.parametrizations.weight_norm(compute.model.generator)
    optimizer, losses = torch.optim.Adam(generator.parametrizations.parameters(), 0.1), []
    for _ in range(20):
        optimizer.zero_grad()
        losses.append(backward(compute, EXAMPLES, weights)["cross_entropy"].item())
        optimizer.step()
    assert losses[-1] < 0.95 * losses[0]


def test_looking_at_log_probabilities_or_the_encoder_alone_changes_no_other_gradient():
    class Looking(Loss):
        def forward(self, run):
            with torch.no_grad():
                run.log("seen", run.log_probabilities())
            return run.encoder_states.sum()

    compute, weights = make(PROJECTED_AND_TIED, {})
    compute.losses["looking"] = Looking(LossOptions(), None)
    backward(compute, EXAMPLES, {"looking": 1})
    assert compute.model.decoder.layer_norm.weight.grad is None
    backward(compute, EXAMPLES, weights)
    apart = take_gradients(compute)
    backward(compute, EXAMPLES, weights | {"looking": 1})
    assert_equal(take_gradients(compute), apart)


def test_without_a_seed_each_call_has_its_own_dropout():
    compute, weights = make(LSTM | SMALL, {})
    compute.model.follow_schedule(0.3, 0, 0)
    assert len({backward(compute, EXAMPLES, weights, seed=None)[TOTAL].item() for _ in range(2)}) == 2


def test_equal_logits_make_one_prediction():
    model = tiny_model(LSTM)
    model.generator.weight.data.zero_()
    model.generator.bias.data.zero_()[[10, 11, 12]] = 50
    sums = LossCompute(model, {})(model.collator.batch(EXAMPLES[:1]), {})
    assert sums[CORRECT] == 2 and sums[NLL] == pytest.approx(5 * math.log(3) + 50)  # the first of the three, twice


def test_cutoff_zeroes_whole_embeddings():
    model = tiny_model(LSTM)
    with random_stream(0):
        zeros = model.encoder.embeddings(model.collator.source([[5] * 2000]).cut(0.3)) == 0
    assert torch.equal(zeros.all(1), zeros.any(1))
    assert zeros.double().mean().item() == pytest.approx(0.3, abs=0.04)


def test_kl_has_cross_entropys_gradient():
    found = []
    for divergence in ("ce", "kl"):
        compute, weights = make(LSTM, {"cross_entropy": {"divergence": divergence}})
        total = backward(compute, EXAMPLES, weights)["cross_entropy"]
        found.append((total, take_gradients(compute)))
    assert found[1][0] < found[0][0]
    torch.testing.assert_close(found[0][1], found[1][1], atol=0, rtol=0)


def test_euclidean_distance_has_a_finite_gradient_at_zero():
    compute, weights = make(LSTM, {"sentence_matching": {"structure": "both_1", "distance": "euclidean"}})
    for parameter in compute.losses.parameters():
        parameter.data.zero_()
    assert backward(compute, EXAMPLES, weights)["sentence_matching"] == 0
    assert all(gradient.isfinite().all() for gradient in take_gradients(compute).values())


def test_a_chunks_term_can_use_the_encoders_states_and_weights_of_its_own():
    class Mixed(Loss):
        def __init__(self):
            super().__init__(LossOptions(), None)
            self.layer = torch.nn.Linear(8, 27).double()

        def forward(self, run):
            expected = self.layer(run.source.sum(run.encoder_states))
            return PerChunk(lambda chunk: (chunk.sum_probs() * expected[chunk.sentences]).sum())

    model = tiny_model(LSTM | SMALL)
    compute = LossCompute(model, {"mixed": Mixed()}, chunk_size=7)
    backward(compute, EXAMPLES, {"mixed": 0.5}, scale=2)
    gradients, sentences = take_gradients(compute), [naive.Sentence(model, each, 0) for each in EXAMPLES]
    sum(each.p.sum(0) @ compute.losses["mixed"].layer(each.encoder_states.sum(0)) for each in sentences).backward()
    assert_equal(gradients, take_gradients(compute))


def test_logits_never_exist_for_the_whole_batch():
    compute, weights = make(LSTM, {"semantic_regression": {}}, chunk_size=20)
    with torch.profiler.profile(record_shapes=True) as profile:
        backward(compute, EXAMPLES * 10, weights)
    shapes = [shape for event in profile.events() for shape in event.input_shapes]
    rows = [shape[0] for shape in shapes if len(shape) == 2 and shape[1] == len(compute.model.vocabs.tgt)]
    assert 10 < max(rows) <= 32  # the output layer's own width; the batch has 210 tokens


def test_a_very_unlikely_reference_has_a_finite_loss():
    model = tiny_model(LSTM, dtype=torch.float32)
    model.generator.bias.data[23] = -500
    with torch.no_grad():
        assert 490 < LossCompute(model, {})(model.collator.batch([([5], [23])]), {})[NLL] < 520
