from pathlib import Path
from typing import TYPE_CHECKING

from dovf.cli.parsing import RecipeParser
from dovf.cli.printing import print_table

if TYPE_CHECKING:
    from dovf.pipeline.ablation import Ablation


def main(arguments: list[str]) -> int:
    parser = RecipeParser.of("ablate")
    parser.add_argument("data", nargs="?", help="a folder of class folders, or a CSV manifest")
    parser.add_argument("--out", type=Path, help="the folder for the results")
    parser.add_argument("--overwrite", action="store_true", help="replace another grid's tables")
    parser.add_argument(
        "--dry-run", "--dry_run", action="store_true", help="only say what it would take"
    )
    args = parser.parse(arguments)
    if args.out is None and not args.dry_run:
        parser.error("--out is required")
    from dovf.pipeline.ablation import Ablation
    from dovf.pipeline.grid import read_grid

    grid = read_grid(args.config, {"data": args.data} if args.data else {})
    ablation = Ablation(grid, args.out or Path())
    if args.dry_run:
        _print_forecast(ablation)
    else:
        print(ablation.execute(args.overwrite).markdown())
        print(f"The table and the report are in {args.out}: results.csv and report.html.")
    return 1 if any(cell.error for cell in ablation.cells.values()) else 0


def _print_forecast(ablation: "Ablation") -> None:
    from rich.filesize import decimal

    steps = ablation.forecast()
    rows = [
        [f"{step.kind}: {step.what}", decimal(step.size) if step.size else ""] for step in steps
    ]
    print_table(["work", "disk"], rows + [[f"cell: {c.cell.name}", ""] for c in ablation.pending])
    print(
        f"\n{len(ablation.pending)} of {len(ablation.cells)} cells are to run. "
        f"The store needs about {decimal(sum(step.size for step in steps))} more."
    )
