"""WordNet from a folder that the user names, such as Debian's /usr/share/wordnet."""

import io
import warnings
from pathlib import Path
from typing import Any

import nltk
from nltk.corpus.reader.wordnet import WordNetCorpusReader

from onmt.errors import ConfigError
from onmt.paths import is_file

_LEXICOGRAPHER_FILES = 45
_NEEDED = [name for part in ("noun", "verb", "adj", "adv") for name in (f"index.{part}", f"data.{part}", f"{part}.exc")]


class _SynonymReader(WordNetCorpusReader):
    """Does without what synonyms do not need: Debian omits `lexnames`, and mapping wants a download."""

    def open(self, file: str) -> Any:
        if file == "lexnames":
            return io.StringIO("".join(f"{index} unnamed 0\n" for index in range(_LEXICOGRAPHER_FILES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        return None


def load_wordnet(folder: str) -> WordNetCorpusReader:
    root = Path(folder).resolve()
    if missing := [name for name in _NEEDED if not is_file(root / name)]:
        raise ConfigError(f"wordnet: {folder} is not a WordNet folder: it has no file '{missing[0]}'.")
    if str(root) not in nltk.data.path:
        nltk.data.path.append(str(root))  # NLTK reads only from the folders registered here.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The multilingual functions")
        return _SynonymReader(str(root), None)
