"""Faults that the user can put right."""


class InputError(ValueError):
    """A wrong path, file or setting, told in one sentence. The CLI exits with status 2."""


class VideoError(InputError):
    """A video that cannot be read. A run names it and carries on."""

    def __init__(self, path: object, reason: str) -> None:
        super().__init__(path, reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"Cannot read {self.args[0]}: {self.reason}."
