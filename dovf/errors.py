"""Faults that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A wrong path, file or setting, told in one sentence. The CLI exits with status 2."""


class VideoError(InputError):
    """A video that cannot be read. A run names it and carries on."""

    def __init__(self, path: object, reason: str) -> None:
        super().__init__(path, reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"Cannot read {self.args[0]}: {self.reason}."


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, pointing to the nearest that is."""
    by_folded = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(name.lower(), by_folded, n=1):
        return InputError(f"Unknown {kind} '{name}'; did you mean '{by_folded[nearest[0]]}'?")
    choices = some(by_folded.values(), most=12) or "none"
    return InputError(f"Unknown {kind} '{name}'; the choices are {choices}.")


def some(names: Iterable[object], most: int = 3) -> str:
    """The first few of `names` and the number left out, for a message."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def require_positive(**settings: object) -> None:
    """Refuse any number among `settings` that is not above zero and finite."""
    for name, value in settings.items():
        if isinstance(value, int | float) and not 0 < value < float("inf"):
            raise InputError(f"{name} must be above zero, not {value}.")
