"""The recurrent decoder, with Luong's or Bahdanau's attention. Training and search take the same steps."""

import dataclasses

import torch
from torch import Tensor, nn

from onmt.config.model import ModelOptions
from onmt.data.batch import Packed, take_rows
from onmt.models.dropout import Dropout
from onmt.models.embeddings import Embeddings
from onmt.models.interfaces import Encoded
from onmt.models.onednn import linear
from onmt.models.products import Linear, Product, once_for_each
from onmt.models.recurrence import CellWeights, TimeOrder, cell, tanh
from onmt.models.stepwise import stepwise, stepwise_by_sentence
from onmt.runtime import product_dtype


class GlobalAttention(nn.Module):
    """One attention over the encoder's states, on top of the recurrent layers."""

    def __init__(self, options: ModelOptions) -> None:
        super().__init__()
        self.kind, width = options.global_attention, options.width
        if self.kind == "general":
            self.linear_in = nn.Linear(width, width, bias=False)
        elif self.kind == "mlp":
            inner = options.attention_size or width
            self.linear_context = Linear(width, inner, bias=False)
            self.linear_query = nn.Linear(width, inner)
            self.v = nn.Linear(inner, 1, bias=False)
        self.linear_out = nn.Linear(2 * width, width, bias=self.kind == "mlp")

    def memory(self, encoded: Encoded) -> list[Tensor]:
        """Keys, values [B, S, ·] and the padding's bias [B, 1, S]."""
        layout = encoded.layout
        states = encoded.states
        if not (states.is_cpu and torch.is_grad_enabled()):  # where bf16 would compile for each step's shape
            states = states.to(product_dtype(states))  # once, and not at each step
        keys = values = layout.pad(states)
        if self.kind == "general":  # (W·q)·k = q·(Wᵀ·k): one product in place of one for each step
            keys = layout.pad(linear(states, self.linear_in.weight.t()).to(states.dtype))
        elif self.kind == "mlp":
            keys = layout.pad(self.linear_context(states))
        return [keys, values, layout.padding_bias[:, None].to(states.dtype)]

    def forward(self, hidden: Tensor, memory: list[Tensor], products: _Products) -> tuple[Tensor, Tensor]:
        keys, values, bias = memory
        queries = products.query(hidden).view(len(keys), -1, keys.size(2))  # [B, rows of a sentence, ·]
        if self.kind == "mlp":
            scores = self.v((queries[:, :, None] + keys[:, None]).tanh()).squeeze(3) + bias
        elif products.with_keys:
            scores = products.with_keys(queries) + bias
        else:
            scores = torch.baddbmm(bias, queries, keys.transpose(1, 2))
        weights = scores.softmax(2, dtype=scores.dtype)  # naming the type keeps autocast from changing it
        context = products.with_values(weights) if products.with_values else weights @ values
        output = products.output(torch.cat([context.view_as(hidden), hidden], 1))
        return output if self.kind == "mlp" else tanh(output), weights.flatten(0, 1)


def _unchanged(x: Tensor) -> Tensor:
    return x


@dataclasses.dataclass
class _Products:
    """The decoder's weights, made ready for many small steps."""

    from_input: list[Product]  # the first takes the fed-back output alone
    from_state: list[Product]
    from_words: Product | None = None  # in search, where the words come a step at a time
    query: Product = _unchanged
    output: Product = _unchanged
    with_keys: Product | None = None  # these two hold one batch's memory, in training on a CPU
    with_values: Product | None = None


class RnnDecoder(nn.Module):
    """Recurrent layers that start from the encoder's final state."""

    def __init__(self, options: ModelOptions, embeddings: Embeddings) -> None:
        super().__init__()
        self.options, self.embeddings = options, embeddings
        width, layers = options.width, options.dec_layers
        self.rnn: nn.Module
        if options.input_feed:
            kind, inputs = (getattr(nn, f"{options.rnn_type}Cell"), [embeddings.width + width] + [width] * (layers - 1))
            self.rnn = nn.ModuleDict({"layers": nn.ModuleList(kind(size, width) for size in inputs)})
        else:
            self.rnn = getattr(nn, options.rnn_type)(embeddings.width, width, layers)
        self.attn = None if options.global_attention == "none" else GlobalAttention(options)
        self.dropout = Dropout()
        self._prepacked: _Products | None = None

    def weights(self, layer: int) -> CellWeights:
        if self.options.input_feed:
            return CellWeights.of(self.rnn.get_submodule(f"layers.{layer}"))
        return CellWeights.of(self.rnn, f"_l{layer}")

    def prepack_weights(self) -> None:
        """From here on the weights must not change, and search starts sooner."""
        self._prepacked = self.products()

    def products(self) -> _Products:
        if self._prepacked and not torch.is_grad_enabled():
            return self._prepacked
        first, *others = layers = [self.weights(layer) for layer in range(self.options.dec_layers)]
        fed = stepwise(first.weight_ih[:, self.embeddings.width :]) if self.options.input_feed else _unchanged
        products = _Products(
            from_input=[fed, *(stepwise(each.weight_ih, each.bias_ih) for each in others)],
            from_state=[stepwise(each.weight_hh, each.bias_hh) for each in layers],
        )
        if not torch.is_grad_enabled():
            products.from_words = stepwise(first.weight_ih[:, : self.embeddings.width], first.bias_ih)
        if self.attn is not None:
            products.output = stepwise(self.attn.linear_out.weight, self.attn.linear_out.bias)
            if self.attn.kind == "mlp":
                products.query = stepwise(self.attn.linear_query.weight, self.attn.linear_query.bias)
        return products

    def from_words(self, embedded: Tensor) -> Tensor:
        """The words' part of the first layer's gates, which needs no earlier step."""
        first = self.weights(0)
        return linear(embedded, first.weight_ih[:, : self.embeddings.width], first.bias_ih)

    def forward(self, target: Packed, encoded: Encoded) -> Tensor:
        order, state = TimeOrder(target.layout), self.start(encoded)
        state.memory = [take_rows(part, order.longest_first) for part in state.memory]
        state.select(order.longest_first, None)
        if self.attn is not None and encoded.states.is_cpu and torch.is_grad_enabled():
            keys, values, _ = state.memory
            state.products.with_keys = None if self.attn.kind == "mlp" else stepwise_by_sentence(keys.mT)
            state.products.with_values = stepwise_by_sentence(values)
        outputs = []
        for from_words in self.from_words(order.by_step(self.embeddings(target))).split(order.sizes):
            if len(from_words) < len(state.output):
                running = slice(len(from_words))
                state.select(running, running)
            outputs.append(state.advance(from_words)[0])
        return order.by_sentence(torch.cat(outputs))

    def start(self, encoded: Encoded) -> RnnState:
        return RnnState(self, encoded)


class RnnState:
    """An RNN's decoding in progress, in training as in search."""

    def __init__(self, decoder: RnnDecoder, encoded: Encoded) -> None:
        self.decoder, self.products, self.position = decoder, decoder.products(), 0
        self.layers = list(zip(*(part.unbind() for part in encoded.final), strict=True))
        self.output = torch.zeros_like(self.layers[0][0])
        self.parents: Tensor | None = None  # each row's place before the last `select`
        self.memory = [] if decoder.attn is None else decoder.attn.memory(encoded)

    def advance(self, from_input: Tensor, parents: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """`from_input` is the words' part of the gates. Rows with one of the `parents` have one state."""
        decoder, products, weights = self.decoder, self.products, None
        if decoder.options.input_feed:
            from_input = from_input + once_for_each(products.from_input[0], self.output, parents)
        for index, state in enumerate(self.layers):
            if index:
                from_input = products.from_input[index](decoder.dropout(self.layers[index - 1][0]))
            self.layers[index] = cell(from_input, once_for_each(products.from_state[index], state[0], parents), state)
        output = self.layers[-1][0]
        if decoder.attn is not None:
            output, weights = decoder.attn(output, self.memory, products)
        self.output = decoder.dropout(output)
        return self.output, weights

    def step(self, ids: Tensor, with_attention: bool) -> tuple[Tensor, Tensor | None]:
        embedded = self.decoder.embeddings.step(ids, self.position)
        self.position += 1
        from_words = once_for_each(self.products.from_words or self.decoder.from_words, embedded, ids)
        output, weights = self.advance(from_words, self.parents)
        self.parents = None
        return output, weights if with_attention else None

    def select(self, rows: Tensor | slice, sentences: Tensor | slice | None) -> None:
        self.layers = [tuple(part[rows] for part in state) for state in self.layers]
        self.output, self.parents = self.output[rows], rows if isinstance(rows, Tensor) else None
        if sentences is not None:
            self.memory = [part[sentences] for part in self.memory]
