"""`onmt_prepare`: cleans the user's own corpus, and splits it."""

from onmt.bin.command import Arguments, command
from onmt.config.corpora import CleaningOptions, InputOptions, OutputOptions, SplitOptions
from onmt.config.flags import parse_flags


@command
def main(argv: Arguments) -> None:
    given = parse_flags(
        argv,
        "Cleans your own corpus, and writes train, valid and test as raw text, and dropped.tsv.",
        [InputOptions, OutputOptions, CleaningOptions, SplitOptions],
    )
    groups = OutputOptions, CleaningOptions, SplitOptions
    rest = {key: value for key, value in given.items() if not any(key in group.model_fields for group in groups)}
    options = InputOptions.parse(rest), CleaningOptions.pick(given), SplitOptions.pick(given), OutputOptions.pick(given)

    from onmt.corpora.prepare import prepare  # here, so that -h does not wait for NumPy

    prepare(*options)


if __name__ == "__main__":
    raise SystemExit(main())
