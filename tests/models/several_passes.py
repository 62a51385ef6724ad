import contextlib

from onmt.losses import TOTAL, Loss, LossCompute, LossOptions
from onmt.runtime import autocast
from tests.support import gradients


class SeveralPasses(Loss):
    def forward(self, run):
        first = run.encoder_states.cos().sum() + run.decoder_states.sin().sum()
        encoded, _ = run.encode([target for _, target in run.batch.examples])
        return first + run.again().decoder_states.square().sum() + encoded.sin().sum()


def term_and_gradients(model, graphs, batches, dtype, seed=0):
    compute, terms = LossCompute(model, {"passes": SeveralPasses(LossOptions(), None)}), []
    for pairs in batches:
        with autocast(model.device, dtype), graphs.replaying() if graphs else contextlib.nullcontext():
            terms.append(compute(model.collator.batch(pairs), {"passes": 0.01}, seed=seed)[TOTAL])
        terms[-1].backward()
    return [term.detach() for term in terms], gradients(model)
