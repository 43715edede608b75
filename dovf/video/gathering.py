"""Serving several consumers from one pass over a video, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from dovf.video.reader import Frame, Video


@dataclass(frozen=True)
class Request:
    """What one consumer wants of a video.

    Args:
        batches: Arrays of frame numbers, of any shape, in the order of time. They may overlap.
        picture: Makes the small image that is kept of each of those frames.
    """

    batches: list[np.ndarray]
    picture: Callable[[Frame], np.ndarray]


def gather(
    video: Video, requests: Mapping[str, Request]
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield (consumer, batch, pictures) as soon as a batch's last frame is decoded.

    `pictures` has the batch's shape, followed by that of one picture.
    """
    queues = {name: _Queue(request) for name, request in requests.items()}
    indices = sorted(set().union(*(queue.wanted for queue in queues.values())))
    for frame, index in zip(video.frames(indices), indices, strict=True):
        for name, queue in queues.items():
            for batch, pictures in queue.feed(index, frame):
                yield name, batch, pictures


class _Queue:
    def __init__(self, request: Request) -> None:
        self.wanted = {int(index) for batch in request.batches for index in batch.flat}
        self._picture = request.picture
        self._waiting = deque(request.batches)
        self._held: dict[int, np.ndarray] = {}

    def feed(self, index: int, frame: Frame) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if index not in self.wanted:
            return
        self._held[index] = self._picture(frame)
        while self._waiting and self._waiting[0].max() <= index:
            batch = self._waiting.popleft()
            pictures = np.stack([self._held[i] for i in batch.flat])
            yield batch, pictures.reshape(*batch.shape, *pictures.shape[1:])
            oldest = self._waiting[0].min() if self._waiting else index
            self._held = {i: picture for i, picture in self._held.items() if i >= oldest}
