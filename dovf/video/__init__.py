"""Reading videos, choosing frames and cutting views."""

from dovf.video.files import Reader, open_video, read_frames
from dovf.video.reader import Frame, Video
from dovf.video.sampling import snippet_indices
from dovf.video.writing import write_video

__all__ = [
    "Frame",
    "Reader",
    "Video",
    "open_video",
    "read_frames",
    "snippet_indices",
    "write_video",
]
