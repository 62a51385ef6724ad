"""The project as users get it: its manual, and what it requires."""

import json
import re
import tomllib

import pytest
from packaging.requirements import Requirement

from onmt.config.yaml_file import read_mapping
from tests.support import ROOT
from tools.option_reference import reference
from tools.results_tables import with_current_tables


def test_the_option_reference_is_current():
    assert (ROOT / "docs" / "options.md").read_text(encoding="utf-8") == reference()


@pytest.mark.parametrize("page", ["auto.md", "fine_tuning.md", "results.md", "speed.md", "translation_speed.md"])
def test_published_tables_are_those_of_the_results_files(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    without_tables = re.sub(r"(?<=-->\n)(\|.*\n)+", "", text)
    assert without_tables != text == with_current_tables(without_tables)


@pytest.mark.parametrize("path", sorted(ROOT.glob("docs/results/*.json")), ids=lambda path: path.stem)
def test_a_published_study_is_the_whole_of_its_experiment_file(path):
    results = json.loads(path.read_bytes())
    assert results["experiment"] == read_mapping(ROOT / "config" / "experiments" / f"{path.stem}.yaml")
    assert {run["status"] for run in results["runs"]} == {"finished"}


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return {"core": project["dependencies"], **project["optional-dependencies"]}


def test_the_core_install_has_no_upper_pins_and_no_compiled_tokeniser_or_engine():
    assert not re.search("<|==|~=|gensim|pyonmttok|ctranslate2|transformers", " ".join(requirements()["core"]))


def test_every_library_has_its_tested_release_on_record():
    wanted = {Requirement(line).name for lines in requirements().values() for line in lines} - {"onmt-semantic"}
    recorded = re.findall(r"^[\w-]+", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    assert set(recorded) == wanted


def test_no_ctranslate2_is_allowed_that_cannot_take_rotary_positions():
    assert "4.6.2" not in Requirement(*requirements()["ctranslate2"]).specifier
