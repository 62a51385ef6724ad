import itertools

import pytest
import sacrebleu
from hypothesis import example, given
from hypothesis import strategies as st

from onmt.evaluation import Scorer, sentence_utility

THEIRS = {
    "BLEU": sacrebleu.BLEU(effective_order=True),
    "chrF": sacrebleu.CHRF(),
    "chrF++": sacrebleu.CHRF(word_order=2),
}
TEXTS = st.lists(st.sampled_from(["a", "ab", "(ba)", "été,", "🙂", " "]), max_size=8).map(" ".join)


@pytest.mark.parametrize("name", THEIRS)
@given(pairs=st.lists(st.tuples(TEXTS, TEXTS), max_size=6))
@example(pairs=[("", "")])
@example(pairs=list(itertools.product(["a a a b c d", "a b c d", "a", ""], repeat=2)))
def test_each_pairs_score_is_sacrebleus(name, pairs):
    hypotheses, references = ([pair[side] for pair in pairs] for side in (0, 1))
    expected = [THEIRS[name].sentence_score(hypothesis, [reference]).score for hypothesis, reference in pairs]
    assert sentence_utility(name)([""] * len(pairs), hypotheses, references).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["BLEU", "chrF", "TER", "METEOR", "ROUGE-L"])
def test_higher_is_better_in_any_script_and_unicode_form(name):
    hypotheses, references = ["我喜欢喝cafe\u0301茶", "我喜欢喝水", "你好", "你好"], ["我喜欢喝café茶"] * 3 + [""]
    same, near, far, without = sentence_utility(name.lower())([""] * 4, hypotheses, references)
    assert 99 < same <= 100 + 1e-9 and same > near > far and without == 0


def test_a_utility_is_the_score_of_that_sentence_alone():
    (utility,) = sentence_utility("METEOR", "fr")([""], ["les chevaux"], ["le cheval"])
    assert utility == Scorer(["METEOR"], [["le cheval"]], tgt_lang="fr").score(["les chevaux"])["METEOR"]
