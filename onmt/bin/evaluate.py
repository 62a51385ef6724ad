"""onmt_evaluate"""

import json
import sys

from onmt.bin.command import Arguments, command
from onmt.config.evaluation import EvaluateFiles, MetricOptions, OutputOptions, ResamplingOptions
from onmt.config.flags import parse_flags


class _AllOptions(EvaluateFiles, MetricOptions, ResamplingOptions, OutputOptions):
    """The command's flags."""


@command
def main(argv: Arguments) -> None:
    description = "Scores translations, and tests each system against the first."
    groups = (EvaluateFiles, MetricOptions, ResamplingOptions, OutputOptions)
    options = _AllOptions.parse(parse_flags(argv, description, groups, short_names={"json": "as_json"}))

    from onmt.evaluation import evaluate
    from onmt.evaluation.table import print_tables

    result = evaluate(**options.model_dump(exclude={"as_json"}))
    if options.as_json:
        print(json.dumps(result, indent=2))
    else:
        print_tables(result)


if __name__ == "__main__":
    sys.exit(main())
