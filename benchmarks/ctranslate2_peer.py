"""CTranslate2 as its own users run it, with a worker for each core. Arguments: model, source, output, precision."""

import os
import sys

import ctranslate2

model, source, output, precision = sys.argv[1:]
translator = ctranslate2.Translator(model, compute_type=precision, inter_threads=os.cpu_count(), intra_threads=1)
translator.translate_file(source, output, beam_size=5, max_batch_size=30, max_decoding_length=100)
