"""Opening a file with FFmpeg, so that it reads that file alone, and choosing its video track."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from dovf.errors import VideoError
from dovf.video.reader import check_size

PLAYLISTS = {"concat", "dash", "hls", "imf", "rtp", "rtsp", "sdp", "vobsub"}
"""These lead to other files, which a digest would miss, or to the network."""
CONFINED = {
    "protocol_whitelist": "file",
    "format_whitelist": ",".join(sorted(av.formats_available - PLAYLISTS - {"tty"})),
    "pattern_type": "none",
}
PICTURE_CODECS = {"mjpeg", "png"}

# Only the demuxer of numbered images knows this option.
warnings.filterwarnings("ignore", ".*pattern_type", av.UnusedOptionWarning)


@contextmanager
def faults(path: Path) -> Iterator[None]:
    """Raise FFmpeg's errors as VideoErrors."""
    try:
        yield
    except av.InvalidDataError as error:
        raise VideoError(path, "it is not a video, or is damaged or cut off") from error
    except av.FFmpegError as error:
        raise VideoError(path, f"FFmpeg says '{error.strerror}'") from error


def open_container(path: Path) -> InputContainer:
    try:
        # An absolute path is never taken for a URL.
        return av.open(str(path.absolute()), container_options=CONFINED)
    except av.ArgumentError as error:
        raise VideoError(path, "it is a playlist or other text, or is damaged") from error


def main_track(path: Path, container: InputContainer) -> av.VideoStream:
    """The video that a player would show: not a cover, a preview or a depth map."""
    tracks = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not tracks:
        raise VideoError(path, "it has no video stream")
    if not (tracks := [track for track in tracks if track.codec_context]):
        raise VideoError(path, "FFmpeg has no decoder for its video")
    track = max(tracks, key=_prominence)
    check_size(path, (track.codec_context.width, track.codec_context.height))
    return track


def _prominence(track: av.VideoStream) -> tuple[bool, bool, int]:
    codec, is_default = track.codec_context, bool(track.disposition & Disposition.default)
    return codec.name not in PICTURE_CODECS, is_default, codec.width * codec.height
