"""`python -m tracelode` is the program, for when its folder is not on PATH."""

import os
import sys

from ._program import Error, program

try:
    os.execv(program(), ["tracelode", *sys.argv[1:]])
except (Error, OSError) as error:
    sys.exit(f"tracelode: {error}")
