"""The `dovf` commands of a shell example, and checking one without doing its work."""

import re
import shlex
from contextlib import ExitStack
from itertools import takewhile
from string import Template
from unittest.mock import patch

import pytest

from dovf.cli import main
from dovf.cli.parsing import Parser, RecipeParser
from dovf.pipeline.building import build_recipe
from dovf.pipeline.grid import read_grid
from dovf.pipeline.lightning_cli import TrainingCLI


def commands(script, variables):
    """The arguments of each, also under torchrun or srun. Assignments go into `variables`."""
    for line in script.replace("\\\n", " ").splitlines():
        # What is shown as [--optional VALUE] is checked too.
        line = re.sub(r"\[(--[^\]]*)\]", r"\1", Template(line).safe_substitute(variables))
        words = [word for word in shlex.split(line, comments=True) if word != "..."]
        if "dovf" in words and words[0] not in ("cd", "git", "pip"):
            arguments = words[words.index("dovf") + 1 :]
            yield list(takewhile(lambda word: word not in ("|", ">", "&&"), arguments))
        elif all(re.match(r"\w+=", word) for word in words):
            variables.update(word.split("=", 1) for word in words)


class Checked(BaseException):
    """Ends a command once its arguments have been found sound."""


def check(arguments):
    """Parse a command with its own parser, and build its recipe, grid or training config."""

    def build(args):
        return read_grid(args.config, {}) if arguments[0] == "ablate" else build_recipe(args.config)

    def stopping(cls, method, then=None):
        parse = getattr(cls, method)

        def parse_and_stop(self, *args, **kwargs):
            parsed = parse(self, *args, **kwargs)
            if then:
                then(parsed)
            elif isinstance(self, RecipeParser):
                return parsed  # Its settings are still to come.
            raise Checked

        return patch.object(cls, method, parse_and_stop)

    with ExitStack() as stack:
        stack.enter_context(stopping(Parser, "parse_args"))
        stack.enter_context(stopping(Parser, "parse_intermixed_args"))
        stack.enter_context(stopping(RecipeParser, "parse", build))
        stack.enter_context(stopping(TrainingCLI, "parse_arguments"))
        try:
            status = main(arguments)
        except Checked:
            return
        except SystemExit as stop:  # After --help.
            status = stop.code
    if status:
        pytest.fail(f"dovf {shlex.join(arguments)} is refused; see its error output.")
