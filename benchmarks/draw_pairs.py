"""Draw balanced same and different pairs from class folders, as a CSV file for `dovf pairs`.

Two clips of one UCF101 or HMDB51 source are never paired: they would match by their background.
"""

import argparse
import csv
import random
import sys
from itertools import combinations

from dovf.data import Clip, read_collection
from dovf.data.splitting import source_groups


def draw(clips: list[Clip], count: int, rng: random.Random) -> list[tuple[str, str, int]]:
    source = source_groups(clips, {})
    candidates: dict[bool, list[tuple[Clip, Clip]]] = {True: [], False: []}
    for a, b in combinations(clips, 2):
        if source[a] != source[b]:
            candidates[a.label == b.label].append((a, b))
    return [
        (a.name, b.name, int(same))
        for same, pairs in candidates.items()
        for a, b in rng.sample(pairs, count // 2)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--pairs", type=int, default=600)
    parser.add_argument("--folds", type=int, help="write folds that share no class, as in ASLAN")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    collection, rng = read_collection(args.data), random.Random(args.seed)
    classes, n_folds = rng.sample(collection.classes, len(collection.classes)), args.folds or 1
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["first", "second", "same", "fold"])
    for fold in range(n_folds):
        clips = [clip for clip in collection.clips if clip.label in classes[fold::n_folds]]
        for pair in draw(clips, args.pairs // n_folds, rng):
            writer.writerow([*pair, fold + 1 if args.folds else ""])


if __name__ == "__main__":
    main()
