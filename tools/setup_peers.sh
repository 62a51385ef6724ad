#!/usr/bin/env bash
# Installs OpenNMT-py 3.5.1, the tests' oracle and the benchmarks' peer, in an environment of its own:
# it owns the same package and command names as this project. `--eole` adds the benchmarks' other peer.
set -euo pipefail
cd "$(dirname "$0")/.."
peers=${ONMT_PEERS:-.venv-peers}
install() { "$peers/bin/pip" install --quiet --constraint constraints.txt "$@"; }
if ! cmp -s tools/setup_peers.sh "$peers/installed-by"; then
    "${PYTHON:-python3}" -m venv "$peers"
    install torch numpy configargparse ctranslate2 tensorboard flask waitress pyonmttok pyyaml sacrebleu rapidfuzz \
        pyahocorasick fasttext-wheel spacy six sentencepiece subword-nmt safetensors
    install --no-deps OpenNMT-py==3.5.1  # its own requirements ask for a torch older than 2.3
    cp tools/setup_peers.sh "$peers/installed-by"
fi
if [ "${1:-}" = --eole ]; then
    install fastapi uvicorn huggingface_hub datasets pandas tokenizers torch-optimi aiohttp pydantic rich
    install --no-deps eole==0.6.4  # without its audio libraries
fi
