import pytest
import sacrebleu

from onmt import Translator
from onmt.bin.translate import main
from onmt.config.translation import SearchOptions
from onmt.errors import ConfigError
from onmt.files import read_lines
from onmt.plugins import load_plugins
from onmt.translate.mbr import Mbr
from onmt.translate.translator import Translation
from tests.support import sample_lines, write

PLUGIN = """
from onmt.evaluation import register_metric

@register_metric("fits")
def fits(sources, hypotheses, references):
    return [-abs(len(hypothesis) - 2 * len(source)) for source, hypothesis in zip(sources, hypotheses)]
"""


@pytest.mark.parametrize(
    "options",
    [{}, {"engine": "ctranslate2"}, {"random_sampling_topk": 5, "seed": 1}],
    ids=["beam", "ctranslate2", "samples"],
)
def test_the_choice_has_the_highest_mean_score_against_the_candidates(trained, options):
    if "engine" in options:
        pytest.importorskip("ctranslate2")
    translator, lines = Translator.load(trained(), **options), [*sample_lines("test.fr", 12), ""]
    chosen = translator.translate(lines, mbr="chrF", mbr_candidates=8)
    candidates = [[each.text for each in found] for found in translator.n_best(lines, beam_size=8, n_best=8)]
    for choice, texts in zip(chosen, candidates, strict=True):
        totals = {text: sum(sacrebleu.sentence_chrf(text, [other]).score for other in texts) for text in texts}
        assert totals[choice] == pytest.approx(max(totals.values()))
    assert chosen != [texts[0] for texts in candidates]


@pytest.mark.parametrize("metric", ["chrF", "TER"])
def test_a_repeated_candidate_has_more_votes_and_a_tie_goes_to_the_likelier(metric):
    def ranked(*texts):
        mbr = Mbr(SearchOptions.parse({"mbr": metric, "n_best": 9}))
        return [each.text for each in mbr.best("", [Translation(text) for text in texts])]

    assert ranked("a", "b", "b") == ranked("b", "a") == ["b", "a"]
    assert ranked("", "", "a") == ["a", ""]
    assert ranked() == []


def test_the_command_takes_a_users_metric_that_reads_the_source(trained, tmp_path):
    lines = sample_lines("test.fr", 5)
    files = ["-src", write(tmp_path / "src", lines), "-output", str(tmp_path / "out")]
    plugin = write(tmp_path / "metric.py", [PLUGIN])
    assert main(["-model", str(trained()), *files, "-mbr", "fits", "-plugins", plugin]) == 0
    candidates = Translator.load(trained()).n_best(lines, beam_size=16, n_best=16)
    assert list(read_lines(tmp_path / "out")) == [
        min((each.text for each in found), key=lambda text: abs(len(text) - 2 * len(line)))
        for line, found in zip(lines, candidates, strict=True)
    ]
    load_plugins([])
    with pytest.raises(ConfigError, match="Unknown metric 'fits'"):
        Translator.load(trained(), mbr="fits")
