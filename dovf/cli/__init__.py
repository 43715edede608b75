"""The `dovf` command. Each verb is imported only when it is used."""

import atexit
import gc
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from dovf.errors import InputError, unknown

VERBS = {
    "demo": "Render a few videos and classify them",
    "run": "From labelled videos to metrics and a saved model",
    "ablate": "Run a grid of settings and tabulate the results",
    "pairs": "Tell whether two videos show the same action, as in ASLAN",
    "predict": "Classify videos with a saved model",
    "explain": "Show why a model gave its answer, or what a C3D unit responds to",
    "highlights": "Cut the strongest or most varied moments into a short video",
    "search": "Find the videos or moments that are most like a clip",
    "extract": "Store the local features of videos, labelled or not",
    "store": "List, prune or export stored features",
    "fit": "Train a TSN or C3D network",
    "validate": "Score a checkpoint on videos held out from training",
    "test": "Score a checkpoint on the test videos",
    "fuse": "Add up score files and measure the result",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0, or 2 for a fault in the input."""
    verb, *arguments = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    # Importing torch makes millions of lasting objects. Searching them for garbage takes seconds.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    logger, handler = logging.getLogger("dovf"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        return _dispatch(verb, arguments) or 0
    except InputError as error:
        print(f"dovf: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"dovf: {place}{error.strerror or error}.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("dovf: Interrupted. Stored features and checkpoints are kept.", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)


def _dispatch(verb: str, arguments: list[str]) -> int | None:
    if verb in ("fit", "validate", "test"):
        return import_module("dovf.cli.training").main(verb, arguments)
    if verb in VERBS:
        return import_module(f"dovf.cli.{verb}").main(arguments)
    if verb == "--version":
        from importlib.metadata import version

        print(version("dovf"))
    elif verb in ("-h", "--help"):
        print("usage: dovf COMMAND [--help]\n\nTurn videos into features and action classifiers.\n")
        print("\n".join(f"  {name:<12}{summary}" for name, summary in VERBS.items()))
    else:
        raise unknown("command", verb, VERBS)
    return None
