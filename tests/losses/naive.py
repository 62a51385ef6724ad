"""Each loss as its formula reads, for one unpadded sentence at a time."""

import math

import torch


class Sentence:
    def __init__(self, model, example, smoothing):
        batch = model.collator.batch([example])
        self.encoder_states, decoder_states = model(batch.source, batch.target)
        self.model, self.source, self.words, self.smoothing = model, *example, smoothing
        self.labels = [*example[1], model.vocabs.tgt.eos]
        self.table = model.decoder.embeddings.table.detach()
        self.z = model.logits(decoder_states)
        self.p = self.z.exp() / self.z.exp().sum(1, keepdim=True)
        size = self.z.size(1)
        self.q = (1 - smoothing) * torch.eye(size, dtype=self.z.dtype)[self.labels] + smoothing / size

    def copying(self):
        return Sentence(self.model, (self.words, self.words), self.smoothing)


def kl(a, b):
    return torch.where(a > 0, a * (a.clamp_min(1e-300) / b).log(), 0).sum()


def cosine(a, b):
    return a @ b / ((a @ a).sqrt() * (b @ b).sqrt())


def cross_entropy(loss, sentences):
    formula = {
        "ce": lambda p, q: -(q * p.log()).sum(),
        "kl": lambda p, q: kl(q, p),
        "js": lambda p, q: kl(p, (p + q) / 2) / 2 + kl(q, (p + q) / 2) / 2,
    }[loss.options.divergence]
    return sum(formula(each.p, each.q) for each in sentences)


def _matched_vectors(loss, sentence):
    options = loss.options
    r_s, r_t = sum(sentence.encoder_states), sum(sentence.table[word] for word in sentence.words)
    if options.target == "encoder":
        r_t = sum(sentence.copying().encoder_states)
    if options.pooling == "mean":
        r_s, r_t = r_s / len(sentence.encoder_states), r_t / len(sentence.words)
    if options.structure == "none":
        return r_s, r_t
    w1, b1, *second = loss.parameters()

    def two_layers(r):
        hidden = w1 @ r + b1
        return second[0] @ (1 / (1 + (-hidden).exp()) if options.activation == "sigmoid" else hidden) + second[1]

    return {
        "source_1": lambda: (w1 @ r_s + b1, r_t),
        "source_2": lambda: (two_layers(r_s), r_t),
        "target_1": lambda: (r_s, w1 @ r_t + b1),
        "target_2": lambda: (r_s, two_layers(r_t)),
        "both_1": lambda: (w1 @ r_s + b1, second[0] @ r_t + second[1]),
    }[options.structure]()


def sentence_matching(loss, sentences):
    pairs, total = [_matched_vectors(loss, each) for each in sentences], 0
    for own, (v_s, v_t) in zip(sentences, pairs, strict=True):
        counted = len(own.labels) if loss.options.per_token else 1
        match loss.options.distance:
            case "hamming":
                total += counted * (v_s - v_t).abs().sum() / len(v_s)
            case "euclidean":
                total += counted * ((v_s - v_t) ** 2).sum().sqrt()
            case "cosine":
                total += counted * (1 - cosine(v_s, v_t))
            case "contrastive":
                negatives = [v for other, (_, v) in zip(sentences, pairs, strict=True) if other.words != own.words]
                scores = [(cosine(v_s, v) / loss.options.temperature).exp() for v in (v_t, *negatives)]
                total += -counted * (scores[0] / sum(scores)).log()
    return total


def semantic_regression(loss, sentences):
    options, total = loss.options, 0
    for each in sentences:
        n = len(each.labels)
        weights = [1.0] * n
        if options.pooling == "idf":
            containing = [sum(label in other.labels for other in sentences) for label in each.labels]
            weights = [1 + math.log((1 + len(sentences)) / (1 + count)) for count in containing]
            weights = [weight * n / sum(weights) for weight in weights]
        x, y = (sum(w * row for w, row in zip(weights, rows, strict=True)) for rows in (each.p, each.q))
        if options.space == "embedding":
            x, y = x @ each.table, y @ each.table
        counted = 1 if options.pooling == "sum" else n
        x, y = x / counted, y / counted
        distances = {
            "squared_euclidean": (x - y) @ (x - y),
            "max_pooling": torch.maximum(x, y).sum() - (x + y).sum() / 2,
            "dot": -x @ y,
            "cosine": 1 - cosine(x, y),
        }
        total += counted * distances[options.distance]
    return total


def bag_of_words(loss, sentences):
    total = 0
    for each in sentences:
        for word, score in enumerate(each.z.sum(0)):
            total += (1 + (-score if word in each.labels else score).exp()).log()
    return total


def cross_const(loss, sentences):
    return sum(kl(each.p, each.copying().p) for each in sentences)


def distillation(loss, sentences):
    return sum(kl(Sentence(loss.teacher, (each.source, each.words), 0).p, each.p) for each in sentences)
