"""Reading videos, choosing frames and cutting views."""

from dovf.video.files import Reader, open_video, read_frames, write_video
from dovf.video.reader import Frame, Video
from dovf.video.sampling import snippet_indices

__all__ = [
    "Frame",
    "Reader",
    "Video",
    "open_video",
    "read_frames",
    "snippet_indices",
    "write_video",
]
