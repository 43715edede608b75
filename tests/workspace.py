"""A working directory that holds a user's own modules."""

import contextlib
import os
import sys
from unittest.mock import patch

from dovf import plugins


@contextlib.contextmanager
def working_in(folder):
    """As a new process there would: afterwards, what it imported from the folder is forgotten."""
    with (
        contextlib.chdir(folder),
        patch.dict(os.environ),
        patch.object(plugins, "_named", set()),
        # The dovf command does not search the working directory by itself.
        patch.object(sys, "path", [entry for entry in sys.path if entry]),
        patch.object(sys, "dont_write_bytecode", True),
    ):
        before = set(sys.modules)
        try:
            yield folder
        finally:
            for name in set(sys.modules) - before:
                file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
                if str(file).startswith(str(folder)):
                    del sys.modules[name]
