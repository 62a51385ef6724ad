#!/usr/bin/env bash
# Installs OpenNMT-py 3.5.1, the tests' oracle and the benchmarks' peer, in an environment of its own:
# it owns the same package and command names as this project. `--eole` adds the benchmarks' other peer.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
peers=${ONMT_PEERS:-.venv-peers}
add() { uv pip install --quiet --python "$peers" "$@"; }
# It imports pyonmttok, which has no build for a later Python.
[ -x "$peers/bin/python" ] || uv venv --quiet --python '>=3.11,<3.13' "$peers"
torch=$(grep '^torch==' constraints.txt)
# triton, a gigabyte, compiles GPU kernels for Eole alone.
add --excludes <(echo triton) "$torch" numpy configargparse ctranslate2 tensorboard pyonmttok pyyaml sacrebleu \
    rapidfuzz pyahocorasick fasttext-wheel spacy six sentencepiece subword-nmt safetensors flask waitress
add --no-deps OpenNMT-py==3.5.1  # its own requirements ask for a torch older than 2.3
if [ "${1:-}" = --eole ]; then
    add "$torch" fastapi uvicorn huggingface_hub datasets pandas tokenizers torch-optimi aiohttp pydantic rich
    add --no-deps eole==0.6.4  # without its audio libraries
fi
