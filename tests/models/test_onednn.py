"""Training through oneDNN, with its spare rows, gives what the plain products give."""

import pytest
import torch

from onmt.models import onednn
from onmt.runtime import autocast
from tests.support import EXAMPLES, MODELS, gradients, tiny_model

CPU = torch.device("cpu")


@pytest.mark.parametrize("architecture", MODELS.values(), ids=MODELS)
def test_spare_rows_change_no_state_and_no_gradient(monkeypatch, architecture):
    model, results = tiny_model(architecture), []
    batch = model.collator.batch([*EXAMPLES, ([5, 6, 7] * 6, [8, 9] * 8)])
    for dtypes in (set(), {torch.float64}):
        monkeypatch.setattr(onednn, "_ALWAYS_COMPILED", dtypes)
        states = torch.cat(model(batch.source, batch.target))
        states.sin().sum().backward()
        results.append((states, gradients(model)))
    assert onednn.usual_rows(batch.target.layout.tokens) > batch.target.layout.tokens
    torch.testing.assert_close(*results)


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
