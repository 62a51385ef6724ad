# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["pyonmttok>=1.38"]
# ///
"""OpenNMT's tokeniser. The caller names each one that it builds, and gets None for a name that is not built."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyonmttok
from serving import serve

tokenizers: dict[str, Any] = {}


def build(name: str, arguments: dict[str, Any], files: dict[str, bytes]) -> None:
    with tempfile.TemporaryDirectory() as folder:  # the library reads models only from files
        for argument, content in files.items():
            Path(folder, argument).write_bytes(content)
        tokenizers[name] = pyonmttok.Tokenizer(**arguments | {each: str(Path(folder, each)) for each in files})


def tokenize(name: str, lines: list[str], seed: int | None) -> list[str] | None:
    if name not in tokenizers:
        return None
    if seed is None:
        return [" ".join(tokenizers[name](line)) for line in lines]
    pyonmttok.set_random_seed(seed)
    with ThreadPoolExecutor(1) as new_thread:  # the library reads the seed once in each thread
        return new_thread.submit(tokenize, name, lines, None).result()


def detokenize(name: str, lines: list[str]) -> list[str] | None:
    return [tokenizers[name].detokenize(line.split(" ")) for line in lines] if name in tokenizers else None


def version() -> str:
    return pyonmttok.__version__


serve(build, tokenize, detokenize, version)
