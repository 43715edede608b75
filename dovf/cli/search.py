import json
from dataclasses import asdict

import dovf
from dovf.cli.parsing import RecipeParser
from dovf.footage.outputs import clock


def main(arguments: list[str]) -> None:
    parser = RecipeParser.of("search")
    parser.add_argument("clip", help="the video to find more of")
    parser.add_argument("data", help="where to look: a folder, a CSV manifest or one video")
    parser.add_argument("--model", help="a run's model folder, which then says what is alike")
    parser.add_argument("--moments", action="store_true", help="find stretches, not whole videos")
    parser.add_argument("--top", type=int, default=5, help="the most matches; default: 5")
    parser.add_argument("--json", action="store_true", help="print the matches as JSON")
    options = vars(parser.parse(arguments))
    as_json = options.pop("json")
    matches = dovf.search(**options)
    if as_json:
        print(json.dumps(list(map(asdict, matches))))
        return
    for match in matches:
        span = f"{clock(match.start)}  {clock(match.end)}  " * options["moments"]
        print(f"{match.similarity:6.3f}  {span}{match.path}")
