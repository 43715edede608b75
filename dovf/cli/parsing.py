"""Argument parsers whose errors are one sentence."""

import argparse
import inspect
from typing import Any, NoReturn

from dovf import plugins
from dovf.cli import VERBS
from dovf.errors import InputError


class _Import(argparse.Action):
    def __call__(self, parser: object, namespace: object, module: Any, flag: object = None) -> None:
        plugins.load(module)


class Parser(argparse.ArgumentParser):
    @classmethod
    def of(cls, verb: str, **options: Any) -> Any:
        """A verb's parser, which also brings in the user's modules."""
        plugins.load_listed()
        parser = cls(f"dovf {verb}", description=f"{VERBS[verb]}.", allow_abbrev=False, **options)
        parser.add_argument(
            "--import",
            action=_Import,
            default=argparse.SUPPRESS,
            metavar="MODULE",
            help="a module of yours whose classes a saved model uses; may repeat",
        )
        return parser

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}; see '{self.prog} --help'.")


class RecipeParser(Parser):
    """Takes `--config`, and any setting of a recipe as a dotted flag."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.add_argument(
            "--config",
            action="append",
            default=[],
            help="a YAML file or a shipped name; later ones are laid over earlier ones",
        )

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        """The verb's own arguments. The settings become the last layer of `config`."""
        own, settings, rest = [], {}, list(arguments)
        while rest and rest[0] != "--":
            word = rest.pop(0)
            flag, equals, value = word.partition("=")
            if not flag.startswith("--") or flag in self._option_string_actions:
                own.append(word)
            elif equals:
                settings[flag[2:]] = value
            elif flag == "--refit" and not (rest and rest[0].lower() in ("true", "false")):
                settings["refit"] = "true"
            elif rest and not rest[0].startswith("--"):
                settings[flag[2:]] = rest.pop(0)
            else:
                self.error(f"{flag} is not an option, or lacks its value")
        args = self.parse_args(own + rest)
        args.config = [*(args.config or ["default"]), settings]
        return args

    def format_help(self) -> str:
        from dovf.hardware import Hardware
        from dovf.pipeline.recipe import Recipe, Stream

        sections = {"--NAME": Recipe, "--trainer.NAME": Hardware, "--streams.STREAM.NAME": Stream}
        text = super().format_help()
        for flag, cls in sections.items():
            text += (
                f"\nsettings, as {flag} VALUE:{str(inspect.getdoc(cls)).partition('Args:')[2]}\n"
            )
        return f"{text}\nDeeper settings work alike: --streams.appearance.extractor.samples 25\n"
