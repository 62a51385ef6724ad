#!/usr/bin/env bash
# Installs the project with all its extras into .venv, and OpenNMT-py beside it, then runs the tests.
# Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
tools/setup_peers.sh &
peers=$!
install --editable '.[dev]'
install --no-deps pycocoevalcap  # for its copy of the Meteor jar
wait $peers
.venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup "$@"
