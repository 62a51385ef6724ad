#!/usr/bin/env python3
"""Averages checkpoints. Installed as `onmt_average_models`."""

import sys

from onmt.bin.average_models import main

if __name__ == "__main__":
    sys.exit(main())
