"""The recurrent encoder."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from onmt.config.model import ModelOptions
from onmt.data.batch import Layout, Packed, take_rows
from onmt.data.grid import Grid
from onmt.models.dropout import Dropout
from onmt.models.embeddings import Embeddings
from onmt.models.interfaces import Encoded
from onmt.models.onednn import linear
from onmt.models.products import Linear
from onmt.models.recurrence import CellState, CellWeights, TimeOrder, cell
from onmt.models.stepwise import stepwise
from onmt.runtime import full_precision, product_dtype


class BlendedBatchNorm(nn.BatchNorm1d):
    """`a·BN(x) + (1 − a)·x` with a = decay^epoch (Jung §4.1), over a batch's tokens."""

    share: Tensor

    def __init__(self, width: int, decay: float) -> None:
        super().__init__(width)
        self.decay = decay
        self.register_buffer("share", torch.ones(()))

    def set_epoch(self, finished_epochs: int) -> None:
        self.share.fill_(self.decay**finished_epochs)

    def forward(self, x: Tensor) -> Tensor:
        from_batch = self.training and len(x) > 1  # one token has no variance
        normalised = nn.functional.batch_norm(
            x, self.running_mean, self.running_var, self.weight, self.bias, from_batch
        )
        return torch.lerp(x, normalised, self.share)


class RnnEncoder(nn.Module):
    """LSTM or GRU layers, in one direction or both."""

    def __init__(self, options: ModelOptions, embeddings: Embeddings) -> None:
        super().__init__()
        self.options, self.embeddings = options, embeddings
        self.directions = 2 if options.encoder_type == "brnn" else 1
        self.cells, layers = options.width // self.directions, options.enc_layers
        self.state_parts, gates = (2, 4) if options.rnn_type == "LSTM" else (1, 3)
        self.rnn = getattr(nn, options.rnn_type)(
            embeddings.width, self.cells, layers, bidirectional=self.directions == 2
        )
        bridged = self.state_parts if options.bridge else 0
        self.bridge = nn.ModuleList(Linear(self.cells * layers, self.cells * layers) for _ in range(bridged))
        skipping = self.directions if options.embeddings_to_second_layer else 0
        self.to_second_layer = nn.ModuleList(
            Linear(embeddings.width, gates * self.cells, False) for _ in range(skipping)
        )
        self.batch_norm = (
            BlendedBatchNorm(options.width, options.batch_norm_decay) if options.batch_norm_decay else None
        )
        self.dropout = Dropout()

    def forward(self, source: Packed) -> Encoded:
        embedded = self.embeddings(source)
        is_plain = not (self.options.chain_directions or self.to_second_layer or isinstance(source.layout, Grid))
        run = self.run_fused if embedded.is_cuda and is_plain else self.run_stepwise
        states, final = run(embedded, source.layout)
        if self.bridge:
            final = tuple(self._bridged(layer, part) for layer, part in zip(self.bridge, final, strict=True))
        states = full_precision(states)
        return Encoded(states if self.batch_norm is None else self.batch_norm(states), source.layout, final)

    def _bridged(self, layer: nn.Module, part: Tensor) -> Tensor:
        by_sentence = part.transpose(0, 1)  # [B, layers, H], cut into one chunk for each direction
        bridged = layer(by_sentence.reshape(len(by_sentence) * self.directions, -1)).relu()
        return full_precision(bridged).view(by_sentence.shape).transpose(0, 1)

    def run_fused(self, embedded: Tensor, layout: Layout) -> tuple[Tensor, CellState]:
        """Through cuDNN. On a CPU, PyTorch would make a weight gradient at each step."""
        order = TimeOrder(layout)
        self.rnn.dropout = self.dropout.active_rate
        # Under autocast cuDNN takes fp16, whose gradients would underflow in a bf16 run, which is not scaled.
        with torch.autocast(embedded.device.type, torch.float16, enabled=product_dtype(embedded) == torch.float16):
            output, final = self.rnn(PackedSequence(order.by_step(embedded), torch.tensor(order.sizes)))
        parts = final if isinstance(final, tuple) else (final,)  # each [layers·directions, B, cells]
        joined = (part.unflatten(0, (-1, self.directions)).transpose(1, 2).flatten(2) for part in parts)
        return order.by_sentence(output.data), tuple(full_precision(part[:, order.rank]) for part in joined)

    def run_stepwise(self, embedded: Tensor, layout: Layout) -> tuple[Tensor, CellState]:
        orders = [TimeOrder(layout, backwards=bool(direction)) for direction in range(self.directions)]
        zeros = (full_precision(embedded.new_zeros(layout.sentences, self.cells)),) * self.state_parts
        x, finals = embedded, []
        for layer in range(self.options.enc_layers):
            x = self.dropout(x) if layer else x
            outputs, states = [], [zeros]
            for direction, order in enumerate(orders):
                weights = CellWeights.of(self.rnn, f"_l{layer}{'_reverse' * direction}")
                from_input = linear(order.by_step(x), weights.weight_ih, weights.bias_ih)
                if layer == 1 and self.to_second_layer:
                    from_input = from_input + self.to_second_layer[direction](order.by_step(embedded))
                first = states[-1] if self.options.chain_directions else zeros
                output, final = _recur(from_input, order, weights, first)
                outputs.append(order.by_sentence(output))
                states.append(final)
            x = torch.cat(outputs, 1)
            finals.append([torch.cat(parts, 1) for parts in zip(*states[1:], strict=True)])
        return x, tuple(torch.stack(parts)[:, orders[0].rank] for parts in zip(*finals, strict=True))


def _recur(from_input: Tensor, order: TimeOrder, weights: CellWeights, state: CellState) -> tuple[Tensor, CellState]:
    from_state, states = stepwise(weights.weight_hh, weights.bias_hh), []
    for step in from_input.split(order.sizes):
        if len(step) < len(state[0]):
            state = tuple(part[: len(step)] for part in state)
        state = cell(step, from_state(state[0]), state)
        states.append(state)
    parts = [torch.cat(each) for each in zip(*states, strict=True)]
    return parts[0], tuple(take_rows(part, order.last) for part in parts)
