"""`onmt_get_data`: downloads and prepares a corpus, or converts the user's own."""

import sys

from onmt.bin.command import Arguments, command
from onmt.config.corpora import ConvertOptions, OutputOptions, RecipeOptions
from onmt.config.flags import parse_flags
from onmt.corpora.recipes import RECIPES
from onmt.errors import ConfigError, suggestion

NAMES = ["multi30k", *RECIPES, "convert"]
NAME_FIRST = f"The first argument is one of: {', '.join(NAMES)}."


@command
def main(argv: Arguments) -> None:
    arguments = list(sys.argv[1:] if argv is None else argv)
    name = arguments.pop(0) if arguments and not arguments[0].startswith("-") else ""
    given = parse_flags(
        arguments,
        f"Downloads and prepares a corpus, or converts your own. {NAME_FIRST}",
        [OutputOptions, RecipeOptions, ConvertOptions],
        short_names={"from": "from_folder"},
    )
    if name not in NAMES:
        unknown = f"There is no corpus '{name}'.{suggestion(name, NAMES)} " if name else ""
        raise ConfigError(unknown + NAME_FIRST)
    output = OutputOptions.pick(given)
    rest = {key: value for key, value in given.items() if key not in OutputOptions.model_fields}

    # Imported here, so that -h does not wait for the tokeniser.
    from onmt.corpora.convert import convert
    from onmt.corpora.multi30k import prepare_multi30k
    from onmt.corpora.published import prepare_published

    if name == "convert":
        convert(ConvertOptions.parse(rest), output)
    elif name == "multi30k":
        prepare_multi30k(RecipeOptions.parse(rest), output)
    else:
        prepare_published(name, RecipeOptions.parse(rest), output)


if __name__ == "__main__":
    raise SystemExit(main())
