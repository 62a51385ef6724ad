import functools

import pytest

pytest.importorskip("peft")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """`tiny("nllb")`: the folder of such a model. Do not change it."""
    from tests.pretrained.families import build

    return functools.cache(lambda family: build(family, tmp_path_factory.mktemp(family)))


@pytest.fixture
def fine_tuning(tiny, tmp_path):
    """`fine_tuning("nllb", **options)`: the options of a short run, from English into `into`."""
    from tests.pretrained.families import sentences
    from tests.support import write

    def options(family, into="de", **more):
        files = {
            f"{split}_{side}": write(tmp_path / f"{split}.{language}", sentences(language, count, seed))
            for split, count, seed in (("train", 96, 500), ("valid", 6, 501))
            for side, language in (("src", "en"), ("tgt", into))
        }
        usual = {"src_lang": "en", "tgt_lang": into, "train_steps": 4, "seed": 1, "model_dtype": "fp32"}
        return {"train_from": tiny(family), "save_model": str(tmp_path / "run" / "m"), **files, **usual} | more

    return options
