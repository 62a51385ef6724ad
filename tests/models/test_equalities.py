"""Every way of running a model gives the same states and gradients."""

import pytest
import torch

from onmt.config.model import ModelOptions
from onmt.data.batch import Layout
from onmt.data.grid import Padded, Shape
from onmt.data.vocab import SPECIALS, Vocab, Vocabs
from onmt.model_builder import build_layers
from onmt.models.dropout import Dropout
from onmt.models.onednn import with_usual_rows
from onmt.models.products import Linear, prepared
from onmt.models.stepwise import stepwise
from onmt.runtime import random_stream
from tests.support import EXAMPLES, LSTM, MODELS, TRANSFORMER, gradients, tiny_model

each_model = pytest.mark.parametrize("architecture", MODELS.values(), ids=MODELS)


@each_model
def test_a_packed_batch_equals_its_sentences_alone(architecture):
    model = tiny_model(architecture).eval()

    def logits(examples):
        batch = model.collator.batch(examples)
        found = model.logits(model(batch.source, batch.target)[1])
        found.sin().sum().backward()
        return found

    together, from_batch = logits(EXAMPLES), gradients(model)
    torch.testing.assert_close(together, torch.cat([logits([example]) for example in EXAMPLES]))
    torch.testing.assert_close(from_batch, gradients(model))
    assert from_batch.keys() == dict(model.named_parameters()).keys()


@each_model
def test_a_batch_on_a_grid_equals_the_packed_batch(architecture):
    model = tiny_model(architecture, batch_norm_decay=0)
    batch = model.collator.batch(EXAMPLES)
    sides, earlier = [batch.source.cut(0.3), batch.target], model.collator.batch([([9] * 8, [8] * 7)] * 8)
    padded = Padded(Shape.around(sides), model.device, is_cut=True)
    padded.fill([earlier.source, earlier.target.cut(0.9)])  # which must leave nothing behind
    places, results = padded.fill(sides), []
    for states in (torch.cat(model(*sides)), torch.cat(model(*padded.sides()))[places]):
        states.sin().sum().backward()
        results.append((states, gradients(model)))
    torch.testing.assert_close(*results)


@each_model
def test_cached_steps_equal_the_full_pass(architecture):
    model = tiny_model(architecture, dtype=torch.float32).eval()
    batch = model.collator.batch([(source, [9, 8, 7, len(source) + 4]) for source, _ in EXAMPLES])
    full = batch.target.layout.pad(model(batch.source, batch.target)[1])
    model.prepack_weights()
    with torch.no_grad():
        state = model.start_decoding(batch.source)
        steps = [state.step(ids, False)[0] for ids in batch.target.ids.view(len(EXAMPLES), -1).t()]
    torch.testing.assert_close(torch.stack(steps, 1), full, atol=1e-5, rtol=0)


@pytest.mark.parametrize("rnn_type", ["LSTM", "GRU"])
@pytest.mark.parametrize("encoder_type", ["rnn", "brnn"])
def test_the_stepwise_encoder_equals_pytorchs(rnn_type, encoder_type):
    model = tiny_model(LSTM, rnn_type=rnn_type, encoder_type=encoder_type)
    encoder, source = model.encoder, model.collator.batch(EXAMPLES).source
    results = []
    for run in (encoder.run_stepwise, encoder.run_fused):
        states, final = run(encoder.embeddings(source), source.layout)
        (states.sin().sum() + sum(part.cos().sum() for part in final)).backward()
        results.append((states, final, gradients(encoder)))
    torch.testing.assert_close(*results)


def test_the_backward_pass_can_start_from_the_forward_passs_state():
    model = tiny_model(LSTM, layers=1, chain_directions=True)
    source, rnn = model.collator.source([[5, 6, 7]]), model.encoder.rnn
    embedded, one_way = model.encoder.embeddings(source), torch.nn.LSTM(32, 16).double()
    outputs, state = [], None
    for suffix, words in (("", embedded), ("_reverse", embedded.flip(0))):
        one_way.load_state_dict({name: getattr(rnn, name + suffix) for name in one_way.state_dict()})
        output, state = one_way(words, state)
        outputs.append(output)
    torch.testing.assert_close(model.encoder(source).states, torch.cat([outputs[0], outputs[1].flip(0)], 1))


def test_batch_normalisation_fades_with_the_epochs():
    model, x = tiny_model(LSTM, batch_norm_decay=0.8), torch.randn(9, 32, dtype=torch.float64)
    model.follow_schedule(0, 0, finished_epochs=2)
    norm = model.encoder.batch_norm
    normalised = (x - x.mean(0)) / (x.var(0, correction=0) + norm.eps).sqrt() * norm.weight + norm.bias
    torch.testing.assert_close(norm(x), 0.64 * normalised + 0.36 * x)


def test_post_norm_normalises_after_each_residual():
    model = tiny_model(TRANSFORMER, norm_position="post", layers=1, add_qkvbias=True, add_ffnbias=True)
    layer, source = model.encoder.transformer[0], model.collator.source([[5, 6, 7]])
    reference = torch.nn.TransformerEncoderLayer(32, 2, 64, dropout=0, layer_norm_eps=1e-6).double()
    attention, ffn = layer.self_attn, layer.feed_forward
    projections = (attention.linear_query, attention.linear_keys, attention.linear_values)
    reference.self_attn.in_proj_weight.data = torch.cat([each.weight for each in projections])
    reference.self_attn.in_proj_bias.data = torch.cat([each.bias for each in projections])
    reference.self_attn.out_proj, reference.norm1 = attention.final_linear, layer.layer_norm
    reference.linear1, reference.linear2, reference.norm2 = ffn.w_1, ffn.w_2, ffn.layer_norm
    torch.testing.assert_close(model.encoder(source).states, reference(model.encoder.embeddings(source)))


def test_attention_scales_its_scores_before_they_can_overflow_in_fp16():
    model = tiny_model(TRANSFORMER, max_relative_positions=2, layers=1, heads=1, dtype=torch.float16)
    attention, x = model.encoder.transformer[0].self_attn, torch.full((3, 32), 60, dtype=torch.float16)
    for projection in (attention.linear_query, attention.linear_keys):
        torch.nn.init.eye_(projection.weight)
    layout = Layout([3], model.device)  # each product is 115,200 unscaled, and fp16 ends at 65,504
    assert attention(x, layout, attention.memory(x, layout))[0].isfinite().all()


@pytest.mark.parametrize("threads", [1, 4, 5])
def test_stepwise_products_have_a_linear_layers_gradient(monkeypatch, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    layer, results = torch.nn.Linear(6, 9), []
    for product in (layer, stepwise(layer.weight, layer.bias)):
        x = torch.linspace(-1, 1, 24).view(4, 6).requires_grad_()
        product(product(x).tanh()[:3, :6]).square().sum().backward()
        results.append((x.grad, gradients(layer)))
    torch.testing.assert_close(*results)


@torch.no_grad()
def test_a_weight_that_onednn_has_packed_gives_the_same_product():
    layer, x = torch.nn.Linear(768, 768), torch.linspace(-1, 1, 4 * 768).view(4, 768)
    torch.testing.assert_close(prepared(layer.weight, layer.bias)(x), layer(x))


@pytest.mark.parametrize("with_relu", [False, True])
def test_dropout_drops_its_rate_and_scales_the_rest(with_relu):
    dropout, x = Dropout(), torch.linspace(-1, 1, 100_002).requires_grad_()
    dropout.rate = 0.25
    with random_stream(3):
        output = dropout.after_relu(x * 1) if with_relu else dropout(x)
    output.sum().backward()
    kept = output != 0
    assert kept[50_001:].float().mean().item() == pytest.approx(0.75, abs=0.01)
    assert kept[:50_001].any() != with_relu
    torch.testing.assert_close(output, x * kept / 0.75)
    torch.testing.assert_close(x.grad, kept / 0.75)
    assert dropout.eval()(x) is x


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ({"layers": 4, "hidden_size": 1000}, 168_410_000),
        ({"encoder_type": "transformer", "decoder_type": "transformer", "layers": 6, "hidden_size": 512}, 120_922_960),
    ],
)
def test_the_sizes_of_jungs_table_7(options, parameters):
    vocab = Vocab([*SPECIALS, *map(str, range(50_000 - len(SPECIALS)))])
    with torch.device("meta"):
        model = build_layers(ModelOptions.parse(options | {"word_vec_size": 512}), Vocabs(vocab, vocab), {}, {})
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters


def test_rows_that_bf16_adds_on_a_cpu_change_no_product_and_no_gradient(monkeypatch):
    monkeypatch.setattr("onmt.models.onednn.onednn_supports", lambda _dtype: True)  # or only some CPUs add any
    layer, rows = Linear(8, 6), torch.randn(37, 8, requires_grad=True)
    results = []
    for product in (layer, lambda x: torch.nn.functional.linear(x, layer.weight, layer.bias)):
        with torch.autocast("cpu", torch.bfloat16):
            output = product(rows)
        results.append((output, *torch.autograd.grad(output.square().sum(), [rows, *layer.parameters()])))
    torch.testing.assert_close(*results, rtol=0.02, atol=0.02)
    assert len({len(with_usual_rows(torch.ones(n, 1).bfloat16())) for n in range(1000, 2000)}) < 12
