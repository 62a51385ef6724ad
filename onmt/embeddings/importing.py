"""The work of `onmt_import_embeddings`."""

import collections
import itertools
import logging
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from onmt.config.data import SIDES, VocabOptions
from onmt.config.embedding_import import DEFAULT_WIDTH, ImportOptions
from onmt.config.train_config import TrainConfig
from onmt.data.prepare import load_data, load_vocabs
from onmt.data.transform import split_tokens
from onmt.data.vocab import Counts, build_vocab, read_counts
from onmt.embeddings.bert import bert_tables
from onmt.embeddings.report import describe, statistics
from onmt.embeddings.sources import Source, Table, TableRequest, words_of
from onmt.embeddings.tables import build_tables, fixed_vocabularies, named_source
from onmt.embeddings.tensor_files import tokens_path, write_table
from onmt.embeddings.word2vec import Text, Word2vec, train_together
from onmt.errors import ConfigError, UserError
from onmt.files import STANDARD_STREAM, fingerprint, read_lines
from onmt.outputs import Kind, Output, check_outputs

logger = logging.getLogger(__name__)


def import_embeddings(options: ImportOptions, config: TrainConfig | None) -> str:
    """Writes the tables, and returns the report."""
    if config:
        sources = [source for side in SIDES if (source := named_source(config.embeddings, side))]
        stem = options.output.removesuffix(".pt")
        paths = {"src": f"{stem}.enc.pt", "tgt": f"{stem}.dec.pt"}
        _check_outputs(paths.values(), [*(source.location for source in sources), *_files_of(config)])
        data = load_data(config)
        vocabs = load_vocabs(config, data, fixed_vocabularies(config))
        built = build_tables(config, vocabs, data, options.seed)
        tables = [(table, [paths[side] for side in sides]) for sides, table in built.items()]
    else:
        assert options.type
        sources = [Source(options.type, options.source, options.lookup or "compose")]
        _check_outputs([options.output], [options.source, options.vocab, *options.corpus])
        tables = [(_single_table(options, sources[0]), [options.output])]

    lines = []
    for model in dict.fromkeys(source.bert for source in sources if source.kind == "bert"):
        for name, weights in bert_tables(model).items():
            title = f"The {name} table of {model}: {len(weights):,} x {weights.shape[1]}"
            lines.append(describe(title, statistics(weights)))
    for table, outputs in tables:
        if options.dim not in (None, width := table.weights.shape[1]):
            logger.warning("-dim is not used: imported vectors keep their width, %d. The model projects them.", width)
        lines.append(table.report)
        for path in outputs:
            write_table(path, table.weights, table.tokens)
            lines.append(f"Wrote {path} and {tokens_path(path)}.")
    return "\n".join(lines)


def _check_outputs(tables: Iterable[str], inputs: Iterable[str | None]) -> None:
    outputs = [(Output("output", path, Kind.TABLE), Output("output", tokens_path(path))) for path in tables]
    check_outputs(itertools.chain.from_iterable(outputs), inputs)


def _files_of(config: TrainConfig) -> list[str | None]:
    return [*config.data.paths, config.vocab.src_vocab, config.vocab.tgt_vocab]


def _single_table(options: ImportOptions, source: Source) -> Table:
    if source.is_trained and STANDARD_STREAM in options.corpus:
        raise ConfigError("corpus: word2vec reads its text several times, so it needs a file.")
    text = _read_text(options.corpus)
    listed = read_counts(options.vocab) if options.vocab else {}
    counts = text.counts or {token: count for token, count in listed.items() if count}
    tokens = _vocabulary(options, source, listed, text.counts)
    request = TableRequest("embeddings", tokens, counts, options.seed)
    width = options.dim or DEFAULT_WIDTH
    if source.kind == "random":
        return request.random(width)
    if not source.is_trained:
        return request.filled(source.read(tokens))
    training = Word2vec(text, words_of(tokens), width, options.word2vec_window, options.word2vec_epochs, options.seed)
    with tempfile.TemporaryDirectory() as folder:  # the output is all that needs keeping
        return request.filled(*train_together([training], Path(folder)))


def _read_text(paths: list[str]) -> Text:
    def sentences() -> Iterator[list[str]]:
        return map(split_tokens, itertools.chain.from_iterable(map(read_lines, paths)))

    counts = collections.Counter(itertools.chain.from_iterable(sentences()))
    if paths and not counts:
        raise UserError(f"{', '.join(paths)}: the corpus is empty.")
    commonest_first = dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
    return Text(commonest_first, sentences, fingerprint(paths))


def _vocabulary(options: ImportOptions, source: Source, listed: Counts, counted: Mapping[str, int]) -> list[str]:
    """The tokens in the order of their ids, as training would number them."""
    limits = VocabOptions.parse({"src_vocab_size": options.vocab_size})
    if not listed and (pieces := source.fixed_vocabulary()):
        return build_vocab(dict.fromkeys(pieces), "src", limits.model_copy(update={"src_vocab_size": None})).tokens
    candidates = listed or counted
    vocab = build_vocab(candidates, "src", limits)
    if left_out := len(candidates.keys() - vocab.ids.keys()):
        logger.warning(
            "%d tokens are past the limit of %d, and get no row. To keep them, set -vocab_size to your "
            "config's src_vocab_size or tgt_vocab_size.",
            *(left_out, limits.src_vocab_size),
        )
    return vocab.tokens
