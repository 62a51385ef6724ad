import logging

import pytest
import torch

from onmt.embeddings.tensor_files import write_table
from onmt.embeddings.word2vec import Word2vec, default_epochs
from onmt.errors import UserError
from onmt.events import listening


@pytest.fixture
def file_of(tmp_path):
    def write(text, name="vectors.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return str(tmp_path / name)

    return write


def row(vocabs, tables, side, token):
    return tables[side][vocabs[side].ids[token]].tolist()


def test_no_type_gives_no_table(tables_for):
    assert tables_for()[1] == {}


def test_random_tables_follow_the_seed_and_leave_the_global_stream(tables_for):
    before = torch.get_rng_state()
    first, again, other = (tables_for(seed, embeddings_type="random")[1] for seed in (1, 1, 2))
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.equal(first["src"], again["src"])
    assert not torch.equal(first["src"], other["src"]) and not torch.equal(first["src"], first["tgt"])
    assert first["src"].shape == (8, 8) and 0.08 < first["src"].abs().max() <= 0.1


def test_a_file_keeps_its_width_and_leaves_the_other_side(tables_for, file_of):
    path = file_of("a " + " ".join(["0.5"] * 300))
    vocabs, tables = tables_for(embeddings_type="GloVe", src_embeddings=path, hidden_size=512)
    assert list(tables) == ["src"] and tables["src"].dtype == torch.float32
    assert row(vocabs, tables, "src", "a") == [0.5] * 300
    assert tables["src"].norm(dim=1).tolist() == pytest.approx([0.5 * 300**0.5] * 8, rel=0.2)


def test_missing_words_and_specials_get_distinct_rows(tables_for, file_of, caplog):
    caplog.set_level(logging.INFO)
    vocabs, tables = tables_for(embeddings_type="GloVe", both_embeddings=file_of("a 1 2\ny 3 4\n"))
    assert row(vocabs, tables, "src", "a") == [1, 2] and row(vocabs, tables, "tgt", "y") == [3, 4]
    for table in tables.values():
        assert len(table.unique(dim=0)) == len(table) and table.norm(dim=1).min() > 0
    assert "33.33% of word types, 50.00% of tokens" in caplog.text
    assert "Missing: 'b', 'c'" in caplog.text


@pytest.mark.parametrize(("text", "cause"), [("▁a ▁b", "subwords"), ("A B", "lowercase"), ("ж я", "this language")])
def test_no_overlap_says_why(tables_for, file_of, text, cause):
    file_of(f"{text}\n" * 3, "src")
    with pytest.raises(UserError, match=f"no vector for any word.*{cause}"):
        tables_for(embeddings_type="GloVe", src_embeddings=file_of("a 1 2\nb 3 4\n"))


def test_moses_escapes_and_separate_accents_find_plain_words(tables_for, file_of):
    file_of("l&apos; e\u0301 à\n" * 3, "src")
    vocabs, tables = tables_for(embeddings_type="GloVe", src_embeddings=file_of("l' 1 2\né 3 4\na\u0300 5 6\n"))
    assert row(vocabs, tables, "src", "l&apos;") == [1, 2]
    assert row(vocabs, tables, "src", "é") == [3, 4]
    assert row(vocabs, tables, "src", "à") == [5, 6]


def test_a_shared_table_prefers_the_targets_vectors(tables_for, file_of):
    options = {"embeddings_type": "GloVe", "share_vocab": True, "share_embeddings": True}
    options["src_embeddings"] = file_of("a 1 1\nb 2 2\n", "one")
    vocabs, tables = tables_for(**options, tgt_embeddings=file_of("a 3 3\n", "two"))
    assert tables["src"] is tables["tgt"]
    assert [row(vocabs, tables, "src", token) for token in "ab"] == [[3, 3], [2, 2]]
    with pytest.raises(UserError, match="one width"):
        tables_for(**options, tgt_embeddings=file_of("a 3 3 3\n", "two"))


def test_a_ready_table_goes_by_token_or_else_by_exact_size(tables_for, tmp_path):
    path = str(tmp_path / "table.pt")
    write_table(path, torch.tensor([[1.0, 1], [2, 2], [3, 3]]), ["c", "</s>", "a"])
    vocabs, tables = tables_for(pre_word_vecs_enc=path)
    assert [row(vocabs, tables, "src", token) for token in ("c", "</s>", "a")] == [[1, 1], [2, 2], [3, 3]]
    (tmp_path / "table.pt.tokens").unlink()
    with pytest.raises(UserError, match="3 rows, but the vocabulary has 8"):
        tables_for(pre_word_vecs_enc=path)
    torch.save(torch.arange(16.0).view(8, 2).half(), path)
    assert torch.equal(tables_for(pre_word_vecs_dec=path)[1]["tgt"], torch.arange(16.0).view(8, 2))


def test_opennmts_zero_rows_are_filled_except_for_padding(tables_for, tmp_path):
    table = torch.zeros(8, 2)
    table[4] = 1
    torch.save(table, tmp_path / "table.pt")
    vocabs, tables = tables_for(pre_word_vecs_enc=str(tmp_path / "table.pt"))
    assert len(tables["src"].unique(dim=0)) == 8 and row(vocabs, tables, "src", "<blank>") == [0, 0]


def test_text_for_a_tensor_and_the_reverse(tables_for, file_of, tmp_path):
    with pytest.raises(UserError, match=r"not a PyTorch tensor file.*src_embeddings"):
        tables_for(pre_word_vecs_enc=file_of("a 1 2\n"))
    torch.save(torch.ones(8, 2), tmp_path / "table.pt")
    with pytest.raises(UserError, match=r"bare tensor.*pre_word_vecs_enc"):
        tables_for(embeddings_type="word2vec", src_embeddings=str(tmp_path / "table.pt"))


def test_trained_word2vec_is_cached_by_corpus_and_settings(tables_for, file_of, monkeypatch):
    calls, train = [], Word2vec._train
    monkeypatch.setattr(Word2vec, "_train", lambda *arguments: calls.append(1) or train(*arguments))

    def source_table(**options):
        return tables_for(src_embeddings_type="word2vec", **options)[1]["src"]

    first = source_table()
    assert torch.equal(source_table(), first) and len(calls) == 1
    assert first[4:7].norm(dim=1).tolist() == pytest.approx([1, 1, 1])
    source_table(seed=2)
    source_table(word2vec_window=2)
    file_of("c b a\na b\na\n", "src")
    source_table()
    assert len(calls) == 4


def test_shared_word2vec_learns_both_sides(tables_for, caplog):
    caplog.set_level(logging.INFO)
    _, tables = tables_for(embeddings_type="word2vec", share_vocab=True, share_embeddings=True)
    assert tables["src"] is tables["tgt"] and "5 of 5 words" in caplog.text


def test_a_list_of_tokens_that_cannot_be_read_is_an_error(tables_for, tmp_path):
    torch.save(torch.ones(8, 8), tmp_path / "table.pt")
    (tmp_path / "table.pt.tokens").symlink_to("table.pt.tokens")
    with pytest.raises(UserError, match=r"Cannot read .*table.pt.tokens"):
        tables_for(pre_word_vecs_enc=str(tmp_path / "table.pt"))


def test_coverage_is_an_event(tables_for, file_of):
    events = []
    with listening(events.append):
        tables_for(embeddings_type="GloVe", src_embeddings=file_of("a 1 2\nb 3 4\n", "glove"))
    expected = {"side": "src", "shape": "8 x 2", "coverage": "66.67% of word types, 83.33% of tokens"}
    assert [event.facts == event.facts | expected for event in events] == [True]


def test_a_small_corpus_gets_more_epochs():
    assert default_epochs(50_000_000) == 5 < default_epochs(200_000) < default_epochs(10)
