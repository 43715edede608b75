import json
from pathlib import Path

import dovf
from dovf.cli.parsing import RecipeParser
from dovf.cli.printing import print_metrics


def main(arguments: list[str]) -> None:
    parser = RecipeParser.of("run")
    parser.add_argument("data", nargs="?", help="a folder of class folders, or a CSV manifest")
    parser.add_argument("--out", type=Path, help="the folder for the results")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier run there")
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")
    parser.add_argument("--print_config", action="store_true", help="print every setting and stop")
    args = parser.parse(arguments)
    if args.print_config:
        from dovf.pipeline.building import build_recipe

        print(build_recipe(args.config, {"data": args.data} if args.data else {}).to_yaml(), end="")
        return
    if args.out is None:
        parser.error("--out is required")
    metrics = dovf.run(args.data, out=args.out, config=args.config, overwrite=args.overwrite)
    if args.json:
        print(json.dumps(metrics))
    else:
        print_metrics(metrics)
        print(f"The model is in {args.out / 'model'} and the report in {args.out / 'report.html'}.")
