"""A small picture of each video, kept so that a report never has to open one."""

import cv2
import numpy as np

from dovf.extractor import Chunk, Extractor
from dovf.store import Channel, FeatureStore, VideoFile
from dovf.video import Video, views
from dovf.video.gathering import Request
from dovf.video.sampling import snippet_indices

NAME, OUTPUT = "cache/thumbnails", "jpeg"
"""No stream's name has a slash, so this one is never taken."""

FRAMES, SIDE, QUALITY = 6, 104, 65


class Thumbnails(Extractor):
    """Some frames side by side. Its one row is the bytes of a JPEG file."""

    @property
    def outputs(self) -> list[str]:
        return [OUTPUT]

    def request(self, video: Video) -> Request:
        size = views.with_area(video.size, SIDE)
        frames = snippet_indices(video.times, FRAMES).ravel()
        return Request([frames], lambda frame: views.resize(frame.rgb(), size))

    def prepare(self, video: Video, batch: np.ndarray, pictures: np.ndarray) -> Chunk:
        strip = cv2.cvtColor(np.hstack(list(pictures)), cv2.COLOR_RGB2BGR)
        _, jpeg = cv2.imencode(".jpg", strip, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])
        return Chunk({OUTPUT: jpeg.reshape(1, -1)}, np.zeros(1))


def channel_in(store: FeatureStore) -> Channel:
    """One for all readers and recipes, as any picture of a video will do."""
    return store.open_channel(NAME, {"thumbnails": FRAMES, "side": SIDE, "quality": QUALITY})


def filmstrip(store: FeatureStore, video: VideoFile) -> bytes | None:
    channel = channel_in(store)
    return channel.read(video).values.tobytes() if video in channel else None
