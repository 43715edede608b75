import json
from dataclasses import asdict

import dovf
from dovf.cli.parsing import RecipeParser
from dovf.footage.outputs import clock


def main(arguments: list[str]) -> None:
    parser = RecipeParser.of("highlights")
    parser.add_argument("video", help="the long video")
    parser.add_argument("--out", required=True, help="the .mp4 file to write")
    parser.add_argument("--model", help="a run's model folder; without one, varied moments")
    parser.add_argument("--label", help="the class to find; by default, each in turn")
    parser.add_argument("--count", type=int, default=5, help="the most moments; default: 5")
    parser.add_argument("--length", type=float, default=3, help="seconds of each; default: 3")
    parser.add_argument("--overwrite", action="store_true", help="replace the file")
    parser.add_argument("--json", action="store_true", help="print the moments as JSON")
    options = vars(parser.parse(arguments))
    as_json = options.pop("json")
    chosen = dovf.highlights(**options)
    if as_json:
        print(json.dumps(list(map(asdict, chosen))))
        return
    for h in chosen:
        what = h.label or "of the video is like this"
        print(f"{clock(h.start)}  {clock(h.end)}  {h.score:6.1%}  {what}")
    print(f"\n{sum(h.end - h.start for h in chosen):.1f} seconds are in {options['out']}.")
