"""Stored features as NumPy files."""

import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from dovf.bag import Bag
from dovf.errors import InputError
from dovf.store.atomic import replacing
from dovf.store.channel import Channel
from dovf.store.videos import VideoFile

POOLS: dict[str, Callable[..., np.ndarray]] = {"mean": np.mean, "max": np.max}


def export(
    channel: Channel,
    videos: Sequence[VideoFile],
    out: str | Path,
    *,
    pool: str | None = None,
    overwrite: bool = False,
) -> tuple[int, int]:
    """Write the bags of `videos` as one float32 matrix, and return its shape.

    An .npz file holds `values`, each row's `times` and `video` (a place in `names` and `paths`),
    and `positions` if there are any. An .npy file holds `values`; the rest goes to a .json file
    beside it.

    Args:
        pool: `mean` or `max`, for one row a video.
    """
    out = Path(out)
    if out.suffix not in (".npy", ".npz"):
        raise InputError(f"The export must end in .npy or .npz, unlike {out}.")
    for path in [out, out.with_suffix(".json")] if out.suffix == ".npy" else [out]:
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists; choose another name or pass --overwrite.")
    if channel.name.startswith("cache/"):
        raise InputError(f"{channel.name} is a cache, not a channel of features.")
    if not videos:
        raise InputError(f"The channel {channel.name} holds none of the videos.")

    def read(video: VideoFile) -> Bag:
        bag = channel.read(video)
        if pool is None:
            return bag
        row = POOLS[pool](bag.values.astype(np.float32), axis=0, keepdims=True)
        return Bag(row, bag.times.mean(keepdims=True))

    out.parent.mkdir(parents=True, exist_ok=True)
    # The matrix is gathered on disk, as it can be larger than memory.
    with tempfile.TemporaryFile(dir=out.parent) as scratch, replacing(out) as partial:
        bare = []
        for bag in map(read, videos):
            scratch.write(bag.values.astype(np.float32).tobytes())
            bare.append(Bag(np.empty((len(bag), 0)), bag.times, bag.positions))
        scratch.flush()
        rows = Bag.join(bare)
        values = np.memmap(scratch, np.float32, "r").reshape(len(rows), -1)
        about = {
            "names": np.array([video.name for video in videos]),
            "paths": np.array([str(video.path) for video in videos]),
            "video": np.repeat(np.arange(len(videos)), [len(bag) for bag in bare]),
            "times": rows.times,
        } | ({} if rows.positions is None else {"positions": rows.positions})
        with partial.open("wb") as file:
            if out.suffix == ".npz":
                np.savez(file, allow_pickle=False, values=values, **about)
            else:
                np.save(file, values)
                listed = {name: array.tolist() for name, array in about.items()}
                out.with_suffix(".json").write_text(json.dumps(listed))
        return values.shape[0], values.shape[1]
