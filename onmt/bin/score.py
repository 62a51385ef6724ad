from onmt.bin.command import Arguments, command
from onmt.config.flags import parse_flags
from onmt.config.transforms import TransformOptions
from onmt.config.translation import EngineOptions, ScoreFiles, translation_options


@command
def main(argv: Arguments) -> None:
    description = (
        "Write a line for each pair: the target's mean log-probability per token, a tab, and the cosine between "
        "the two sentences' vectors."
    )
    values = translation_options(
        parse_flags(argv, description, [ScoreFiles, EngineOptions, TransformOptions]), ScoreFiles
    )
    files = ScoreFiles.pick(values)

    from onmt.memory import keep_freed_memory
    from onmt.translate.pair_scores import score_file

    keep_freed_memory()
    score_file(files, {key: value for key, value in values.items() if key not in ScoreFiles.model_fields})


if __name__ == "__main__":
    raise SystemExit(main())
