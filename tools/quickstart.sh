#!/usr/bin/env bash
# Installs the project into .venv, then trains on the synthetic sample, translates its test set and scores it.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
install --editable .
run=runs/quickstart
.venv/bin/onmt_train -config config/fr_en_matching.yaml -save_model $run/model -train_from latest
.venv/bin/onmt_translate -model $run/model_best.pt -src data/sample/test.fr -output $run/test.en
paste -d '\n' data/sample/test.fr $run/test.en | sed -n 1,6p
.venv/bin/onmt_evaluate -ref data/sample/test.en -hyp $run/test.en
