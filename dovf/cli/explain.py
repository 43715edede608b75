import argparse
import json
from pathlib import Path
from typing import Any

import dovf
from dovf.cli.parsing import Parser
from dovf.cli.predict import headline
from dovf.cli.printing import print_table
from dovf.footage.outputs import PICTURES, output_file

UNIT_OPTIONS = ("layers", "units", "clips", "layout")
UNIT_FACTS = ("layer", "unit", "activation", "start", "path")
LEAST_SHOWN = 0.005
"""A smaller lead is printed as zero."""


def main(arguments: list[str]) -> None:
    parser = Parser.of("explain")
    parser.add_argument("model", help="a run's model folder; to deconvolve, also a weights file")
    parser.add_argument("video", help="a video; to deconvolve, also a folder or a manifest")
    parser.add_argument("--moments", type=int, default=3, help="stretches to weigh; default: 3")
    parser.add_argument("--picture", help="draw the answer in this file, such as why.png")
    parser.add_argument("--overwrite", action="store_true", help="replace that file")
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")
    parser.add_argument("--accelerator", default="auto", choices=["auto", "cpu", "cuda", "mps"])
    group = parser.add_argument_group("C3D's units", "Any of these asks for a deconvolution.")
    group.add_argument("--deconvolve", action="store_true", help="show what units respond to")
    group.add_argument("--layers", nargs="+", help="default: the last conv of stages 2, 3 and 5")
    group.add_argument("--units", type=int, help="so many a layer; default: 2")
    group.add_argument("--clips", type=int, help="so many a unit; default: 2")
    group.add_argument("--layout", help="the project whose format a published file is in")
    args = parser.parse_intermixed_args(arguments)
    args.picture = args.picture and output_file(args.picture, PICTURES, args.overwrite, args.video)
    options = {name: value for name in UNIT_OPTIONS if (value := getattr(args, name)) is not None}
    # Weights alone give no answer to explain.
    if not (args.deconvolve or options or Path(args.model).is_file()):
        _explain(args)
    elif args.picture:
        _deconvolve(args, options)
    else:
        parser.error("a deconvolution needs --picture")


def _explain(args: argparse.Namespace) -> None:
    model = dovf.load(args.model, accelerator=args.accelerator)
    why = dovf.explain(model, args.video, moments=args.moments)
    if args.picture:
        why.draw(args.picture)
    if args.json:
        print(json.dumps(why.to_dict()))
        return
    print(headline(why.prediction))
    print(f"{why.prediction.label} leads {why.rival} by a margin of {why.lead:.2f}.\n")
    rows = [[name, said.label, f"{said.lead:+.2f}"] for name, said in why.streams.items()]
    print_table(["stream", "says", "part of the lead"], rows)
    print()
    rows = [
        [f"{m.start:.2f}-{m.end:.2f}", m.label or "-"]
        + [f"{sum(leads.values()):+.2f}" for leads in (m.alone, m.effect)]
        for m in why.moments
    ]
    print_table(["seconds", "alone says", "lead alone", "lead lost without it"], rows)
    if sum(why.decisive.effect.values()) >= LEAST_SHOWN:
        print(f"\nThe answer rests most on {why.decisive.start:.2f}-{why.decisive.end:.2f} s.")
    else:
        print("\nThe answer rests on no one moment: no lead is lost without any of them.")


def _deconvolve(args: argparse.Namespace, options: dict[str, Any]) -> None:
    from dovf.footage.unit_strips import draw_responses

    responses = dovf.deconvolve(args.model, args.video, accelerator=args.accelerator, **options)
    draw_responses(responses, args.picture)
    if args.json:
        print(json.dumps([{fact: getattr(r, fact) for fact in UNIT_FACTS} for r in responses]))
    else:
        rows = [
            [r.layer, r.unit, f"{r.activation:.2f}", f"{r.start:.2f}", r.path] for r in responses
        ]
        print_table(UNIT_FACTS, rows)
