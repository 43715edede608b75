import json
import sys
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import dovf
from dovf.cli.parsing import Parser
from dovf.errors import VideoError


def main(arguments: list[str]) -> int:
    parser = Parser.of("predict")
    parser.add_argument("model", help="a run's model folder")
    parser.add_argument("videos", nargs="+", help="video files, or folders to search for them")
    parser.add_argument("--json", action="store_true", help="print every probability as JSON")
    parser.add_argument("--accelerator", default="auto", choices=["auto", "cpu", "cuda", "mps"])
    args = parser.parse_intermixed_args(arguments)
    from dovf.data.folders import find_videos

    paths = [p for v in args.videos for p in (find_videos(Path(v)) if Path(v).is_dir() else [v])]
    predictor = dovf.load(args.model, accelerator=args.accelerator)
    if not predictor.classifier.calibrated:
        print("This model's probabilities are not calibrated.", file=sys.stderr)
    predictions = []
    for path in paths:
        try:
            prediction = predictor.predict(path)
        except VideoError as error:
            print(f"dovf: {error}", file=sys.stderr)
            continue
        predictions.append(asdict(prediction))
        if not args.json:
            best, *next_best = (f"{c} {p:.1%}" for c, p in islice(prediction.scores.items(), 3))
            print(f"{path}: {best}  (then {', '.join(next_best)})")
    if args.json:
        print(json.dumps(predictions))
    return 0 if len(predictions) == len(paths) else 2
