from onmt.bin.command import Arguments, command
from onmt.config.base import Options
from onmt.config.flags import parse_flags
from onmt.config.transforms import TransformOptions
from onmt.config.translation import EngineOptions, SearchOptions, TranslateFiles, translation_options
from onmt.config.yaml_file import read_config

GROUPS: list[type[Options]] = [TranslateFiles, SearchOptions, EngineOptions, TransformOptions]


@command
def main(argv: Arguments) -> None:
    description = "Translate text, one line for each line, with the transforms that the model was trained with."
    values = parse_flags(argv, description, GROUPS, {"models": "model"}, config_reader=read_config)
    values = translation_options(values, TranslateFiles)
    files = TranslateFiles.pick(values)

    from onmt.memory import keep_freed_memory
    from onmt.translate.stream import translate_file

    keep_freed_memory()
    translate_file(files, {key: value for key, value in values.items() if key not in TranslateFiles.model_fields})


if __name__ == "__main__":
    raise SystemExit(main())
