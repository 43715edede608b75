import json
from pathlib import Path

import dovf
from dovf.cli.parsing import RecipeParser
from dovf.cli.printing import left_out, percent, print_table


def main(arguments: list[str]) -> None:
    parser = RecipeParser.of("pairs")
    parser.add_argument("data", nargs="?", help="a folder of videos, or a CSV manifest")
    parser.add_argument(
        "--pairs", required=True, help="View2.mat, or a CSV file: first, second, same, perhaps fold"
    )
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    parser.add_argument("--C", type=float, default=1.0, help="the SVM's cost; default: 1")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier run there")
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")
    args = parser.parse(arguments)
    options = {key: getattr(args, key) for key in ("pairs", "out", "config", "C", "overwrite")}
    metrics = dovf.pairs(args.data, **options)
    if args.json:
        print(json.dumps(metrics))
        return
    rows = [
        [name, *(percent(row[key]) for key in ("accuracy", "standard_error", "auc"))]
        for name, row in [*metrics["stream_metrics"].items(), ("all", metrics)]
    ]
    print_table(["measures of", "accuracy", "standard error", "AUC"], rows)
    dropped = metrics["n_pairs_dropped"]
    print(
        f"\n{metrics['n_pairs']} pairs in {len(metrics['folds'])} folds"
        f"{f', and {dropped} dropped' if dropped else ''}{left_out(metrics)}."
    )
