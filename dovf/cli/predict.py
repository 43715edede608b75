import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dovf
from dovf.cli.parsing import Parser
from dovf.errors import VideoError
from dovf.footage.outputs import PICTURES, clock, output_file

if TYPE_CHECKING:
    from dovf.pipeline.predictor import Prediction, Predictor

TIMELINE_OPTIONS = ("vtt", "picture", "window", "unknown_below")

Answers = Iterator[dict[str, Any] | VideoError]


def main(arguments: list[str]) -> int:
    parser = Parser.of("predict")
    parser.add_argument("model", help="a run's model folder")
    parser.add_argument("videos", nargs="+", help="video files, or folders to search for them")
    parser.add_argument("--json", action="store_true", help="print every probability as JSON")
    parser.add_argument("--accelerator", default="auto", choices=["auto", "cpu", "cuda", "mps"])
    group = parser.add_argument_group("timelines", "Any of these asks for a timeline.")
    group.add_argument("--timeline", action="store_true", help="say what happens when")
    group.add_argument("--vtt", help="write the timeline as WebVTT subtitles to this file")
    group.add_argument("--picture", help="draw the timeline in this file, such as line.png")
    group.add_argument("--window", type=float, help="seconds that are classified at once")
    group.add_argument(
        "--unknown_below",
        type=float,
        help="the least margin of a trained class, if not the model's",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace those files")
    args = parser.parse_intermixed_args(arguments)
    args.timeline |= any(getattr(args, option) is not None for option in TIMELINE_OPTIONS)
    args.vtt = args.vtt and output_file(args.vtt, (".vtt",), args.overwrite, *args.videos)
    args.picture = args.picture and output_file(
        args.picture, PICTURES, args.overwrite, *args.videos
    )
    from dovf.data.folders import find_videos

    paths = [p for v in args.videos for p in (find_videos(Path(v)) if Path(v).is_dir() else [v])]
    if len(paths) > 1 and (args.vtt or args.picture):
        parser.error(f"--vtt and --picture are for one video, not {len(paths)}")
    predictor = dovf.load(args.model, accelerator=args.accelerator)
    if not predictor.classifier.calibrated:
        print("This model's probabilities are not calibrated.", file=sys.stderr)
    if args.timeline and args.unknown_below is predictor.classifier.unknown_below is None:
        print("This model has no threshold for unknown; see --unknown_below.", file=sys.stderr)
    answers = []
    for answer in (_timelines if args.timeline else _labels)(predictor, paths, args):
        if isinstance(answer, VideoError):
            print(f"dovf: {answer}", file=sys.stderr)
        else:
            answers.append(answer)
    if args.json:
        print(json.dumps(answers))
    return 0 if len(answers) == len(paths) else 2


def headline(prediction: "Prediction") -> str:
    best, *next_best = (f"{c} {p:.1%}" for c, p in islice(prediction.scores.items(), 3))
    return f"{prediction.path}: {best}  (then {', '.join(next_best)})"


def _labels(predictor: "Predictor", paths: list[Path], args: argparse.Namespace) -> Answers:
    for prediction in predictor.predict_all(paths):
        if isinstance(prediction, VideoError):
            yield prediction
            continue
        if not args.json:
            print(headline(prediction))
        yield asdict(prediction)


def _timelines(predictor: "Predictor", paths: list[Path], args: argparse.Namespace) -> Answers:
    for path in paths:
        try:
            yield _timeline(predictor, path, args)
        except VideoError as error:
            yield error


def _timeline(predictor: "Predictor", path: Path, args: argparse.Namespace) -> dict[str, Any]:
    line = dovf.timeline(predictor, path, window=args.window, unknown_below=args.unknown_below)
    if not args.json:
        print(f"{path}:")
        for s in line.segments:
            print(f"  {clock(s.start)}  {clock(s.end)}  {s.score:6.1%}  {s.label}")
    if args.vtt:
        line.write_webvtt(args.vtt)
    if args.picture:
        line.draw(args.picture)
    return line.to_dict()
