"""Setting pairs aside at random, so that no source is in two sets."""

import numpy as np

from onmt.config.corpora import SplitOptions
from onmt.errors import UserError
from onmt.files import derive_seed

SETS = ("train", "valid", "test")
DEFAULT_ONE_IN, DEFAULT_MOST = 20, 1000
MOST_TRANSLATIONS = 10  # of a source that is set aside; "Yes." can have hundreds


def split(source_keys: np.ndarray, options: SplitOptions) -> np.ndarray:
    """For each pair, its set's place in SETS."""
    pairs = len(source_keys)
    default = min(max(pairs // DEFAULT_ONE_IN, 1), DEFAULT_MOST)
    sizes = [default if size is None else size for size in (options.valid_size, options.test_size)]
    # The draw depends on a source's text alone, so the order of the file does not matter. The product wraps around.
    draws = source_keys * np.uint64(derive_seed(options.seed, "split") << 1 | 1)
    sources, translations = np.unique(draws, return_counts=True)
    sets = np.zeros(pairs, np.uint8)
    most = max(MOST_TRANSLATIONS, np.median(translations))
    candidates = iter(np.flatnonzero(translations <= most))
    for place, size in enumerate(sizes, start=1):
        chosen, room = [], size
        while room > 0 and (source := next(candidates, None)) is not None:
            # One that does not fit is passed over, unless there are too few sources to be choosy.
            if translations[source] <= room or translations[source] <= np.median(translations[:DEFAULT_MOST]):
                chosen.append(source)
                room -= translations[source]
        sets[np.isin(draws, sources[chosen])] = place
        if room > 0 or sets.all():
            raise UserError(
                f"Only {pairs:,} pairs are left, with {len(sources):,} different sources: too few to set aside "
                f"{sizes[0]:,} and {sizes[1]:,} and train on the rest. Lower -valid_size and -test_size."
            )
    return sets
