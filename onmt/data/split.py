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
    # The draw depends on a source's text alone, so the order of the file does not matter. The product wraps around.
    draws = source_keys * np.uint64(derive_seed(options.seed, "split") << 1 | 1)
    sources, translations = np.unique(draws, return_counts=True)
    default = min(max(pairs // DEFAULT_ONE_IN, 1), DEFAULT_MOST) if len(sources) >= len(SETS) else 0
    sizes = [default if size is None else size for size in (options.valid_size, options.test_size)]
    usual = np.median(translations)
    candidates = iter(np.flatnonzero(translations <= max(MOST_TRANSLATIONS, usual)))
    sets = np.zeros(pairs, np.uint8)
    for place, size in enumerate(sizes, start=1):
        chosen, room = [], size
        while room > 0 and (source := next(candidates, None)) is not None:
            if translations[source] <= max(room, usual):  # or else a smaller one will fit better
                chosen.append(source)
                room -= int(translations[source])
        sets[np.isin(draws, sources[chosen])] = place
        if room > 0 or sets.all():
            raise UserError(
                f"Only {pairs:,} pairs are left, with {len(sources):,} different sources: too few to set aside "
                f"{sizes[0]:,} and {sizes[1]:,} and train on the rest. Lower -valid_size and -test_size."
            )
    return sets
