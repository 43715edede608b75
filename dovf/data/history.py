"""Which videos a network was trained on, so that it is never scored on them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from dovf.data.names import known_source, stem_of, ucf101_test_split
from dovf.errors import InputError, some
from dovf.store import VideoFile


@dataclass(frozen=True)
class History:
    """What went into some weights, through every round of fine-tuning.

    Args:
        videos: Digests, and the names of UCF101 and HMDB51 clips, which outlast re-encoding.
        ucf101_splits: The splits that published weights were trained on, in full.
    """

    videos: frozenset[str] = frozenset()
    ucf101_splits: frozenset[int] = frozenset()

    def including(self, videos: Iterable[VideoFile]) -> "History":
        return History(self.videos.union(*map(_marks, videos)), self.ucf101_splits)

    def __contains__(self, video: VideoFile) -> bool:
        tested_in = ucf101_test_split(video.path)
        if tested_in is not None and self.ucf101_splits - {tested_in}:
            return True
        return not self.videos.isdisjoint(_marks(video))


def _marks(video: VideoFile) -> set[str]:
    return {video.digest, stem_of(video.path)} if known_source(video.path) else {video.digest}


def refuse_leak(
    who: str, has_seen: Callable[[VideoFile], bool], scored: Iterable[VideoFile]
) -> None:
    if seen := [video.name for video in scored if has_seen(video)]:
        raise InputError(
            f"{who} was trained on {some(seen, most=2)}, so scoring it on them would be a leak; "
            "use the weights of this split."
        )
