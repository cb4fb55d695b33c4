"""`python -m microbp` is the `microbp` program."""

import os
import sys

# Python puts the current folder first, where a file such as viz.py would hide a package.
if not sys.flags.safe_path and sys.path[0] != os.path.dirname(os.path.dirname(__file__)):
    del sys.path[0]

from microbp.cli.main import main

main()
