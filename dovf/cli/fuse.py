import json
from pathlib import Path

from dovf.cli.parsing import Parser
from dovf.cli.printing import print_table
from dovf.errors import InputError


def main(arguments: list[str]) -> None:
    parser = Parser.of("fuse")
    parser.add_argument("files", nargs="+", help=".npz files with scores, labels and names")
    parser.add_argument("--weights", nargs="+", type=float, help="one a file; by default, equal")
    parser.add_argument("--out", type=Path, help="a new .npz file for the fused scores")
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")
    args = parser.parse_args(arguments)
    if args.out and args.out.exists():
        raise InputError(f"{args.out} exists; choose another --out.")
    if len(set(args.files)) < len(args.files):
        raise InputError("A file is named twice; give it a larger weight instead.")
    from dovf.evaluation.score_files import read_scores, write_scores
    from dovf.heads.fusion import fuse

    sources = {file: read_scores(Path(file)) for file in args.files}
    fused = fuse(sources, args.weights or [1] * len(sources))
    if args.out:
        write_scores(args.out, fused)
    from dovf.evaluation.metrics import measure_streams

    metrics = measure_streams(sources, fused)
    metrics["n_test"] = len(fused.names)
    if args.json:
        print(json.dumps(metrics))
        return
    keys = ("accuracy", "top5_accuracy", "mean_class_accuracy")
    rows = [
        [name, *("-" if row[key] is None else f"{row[key]:.2%}" for key in keys)]
        for name, row in [*metrics["stream_metrics"].items(), ("fused", metrics)]
    ]
    print_table(["scores", "top-1", "top-5", "class mean"], rows)
