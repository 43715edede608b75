"""The most that dovf takes, well above real needs. Past a limit it stops at once, not in hours."""

from dataclasses import dataclass

from dovf.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str

    def excess(self, count: int) -> str | None:
        """What is wrong with `count`, if anything."""
        if count <= self.most:
            return None
        return f"{count:,} {self.unit}, but the limit is {self.most:,}"

    def check(self, count: int, subject: str) -> None:
        if excess := self.excess(count):
            raise InputError(f"{subject} {excess}.")


FRAME_PIXELS = Limit(85_000_000, "pixels a frame")
FRAME_SHAPE = Limit(100, "times its shorter side")
SNIPPETS = Limit(1_000_000, "samples a video")
READ_BYTES = Limit(32_000_000_000, "bytes")
TEXT_BYTES = Limit(500_000_000, "bytes")
TEXT_LINES = Limit(3_000_000, "lines")
CONFIG_BYTES = Limit(1_000_000, "bytes")
CONFIG_VALUES = Limit(50_000, "values or more, once its aliases are spelt out")
CONFIG_DEPTH = Limit(50, "levels or more")
GRID_CELLS = Limit(1000, "cells")
SCORE_BYTES = Limit(5_000_000_000, "bytes")
