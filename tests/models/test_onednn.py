"""Training through oneDNN, with its spare rows, gives what the plain products give."""

import pytest
import torch

from onmt.losses import output_products
from onmt.models import onednn
from onmt.models.interfaces import OutputLayer
from onmt.runtime import autocast, onednn_supports
from tests.support import EXAMPLES, MODELS, gradients, tiny_model

CPU, HAS_AMX = torch.device("cpu"), torch.cpu.get_capabilities().get("amx_bf16")


@pytest.mark.skipif(not onednn_supports(torch.float32) or HAS_AMX, reason="needs oneDNN, and AMX would round")
@pytest.mark.parametrize("architecture", MODELS.values(), ids=MODELS)
def test_spare_rows_change_no_state_and_no_gradient(monkeypatch, architecture):
    model, results = tiny_model(architecture, dtype=torch.float32), []
    batch = model.collator.batch([*EXAMPLES, ([5, 6, 7] * 6, [8, 9] * 8)])
    monkeypatch.setattr(onednn, "beats_mkl", lambda: True)
    for products in (onednn.without_compiling(), onednn.fastest_products(CPU)):
        with products:
            states = torch.cat(model(batch.source, batch.target))
            states.sin().sum().backward()
        results.append((states, gradients(model)))
    assert onednn.usual_rows(batch.target.layout.tokens) > batch.target.layout.tokens
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["transformer", "lstm"])
def test_a_gradient_in_bf16_is_near_that_in_fp32(name):
    model, results = tiny_model(MODELS[name], dtype=torch.float32), []
    batch = model.collator.batch(EXAMPLES)
    for dtype in (torch.float32, torch.bfloat16):
        with autocast(CPU, dtype):
            states = model(batch.source, batch.target)[1]
        states.float().sin().sum().backward()
        results.append(torch.cat([each.flatten() for each in gradients(model).values()]))
    assert 0 < (results[0] - results[1]).norm() < 0.1 * results[0].norm()


@pytest.mark.parametrize("shape", [(8, 512, 2048), (640, 256, 256), (12, 20, 48, 20)])
def test_the_fastest_fp32_products_are_not_rounded_to_bf16(shape):
    *rows, inner, columns = shape
    left, right = torch.randn(*rows, inner), torch.randn(*rows[:-1], inner, columns)
    before = torch.backends.mkldnn.matmul.fp32_precision
    with onednn.fastest_products(CPU):
        found = left @ right
    torch.testing.assert_close(found.double(), left.double() @ right.double(), atol=1e-3, rtol=0)  # bf16 misses by 0.05
    assert torch.backends.mkldnn.matmul.fp32_precision == before


@pytest.mark.parametrize("most_waiting", [1, 30 * 50, 10**6])
def test_chunks_that_wait_for_one_product_give_each_chunks_gradient(monkeypatch, most_waiting):
    monkeypatch.setattr(output_products, "_MOST_WAITING", most_waiting)
    monkeypatch.setattr(output_products, "_WORDS", 16)
    layer = OutputLayer(*(torch.randn(shape, requires_grad=True) for shape in ((47, 6), (50, 6), (50,))))
    of_logits, products = torch.randn(47, 50), output_products.OutputProducts(layer, torch.bfloat16)
    of_logits[30:35] = 0  # a chunk without a gradient
    with torch.no_grad():
        for tokens in (slice(0, 9), slice(9, 20), slice(20, 30), slice(35, 47)):
            products.add_gradients(layer, tokens, of_logits[tokens])
    expected = torch.autograd.grad(torch.nn.functional.linear(*layer), layer, of_logits)
    torch.testing.assert_close(tuple(map(products.gradients().get, layer)), expected, atol=0.15, rtol=0.02)
