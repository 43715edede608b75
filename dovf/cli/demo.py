import logging
import shlex
from pathlib import Path

import dovf
from dovf.cli.parsing import RecipeParser
from dovf.cli.printing import print_metrics

log = logging.getLogger(__name__)

NEXT_STEPS = """
Each class is a shape (ball, star) and a movement (bounce, circle, slide).
The report is in {report}.

Classify one of the clips:
    dovf predict {model} {clip}

Then try your own videos, in one folder for each class (clips/wave/1.mp4, clips/jump/2.mov, ...):
    dovf run clips --out runs/mine
    dovf predict runs/mine/model new_clip.mp4"""


def main(arguments: list[str]) -> None:
    parser = RecipeParser.of("demo")
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), help="default: runs/demo")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier run there")
    args = parser.parse(arguments)
    from dovf.pipeline.demo import render_videos
    from dovf.pipeline.run_folder import check_free

    check_free(args.out, args.overwrite)
    videos = args.out / "videos"
    log.info("Rendering videos in %s", videos)
    render_videos(videos)
    print_metrics(dovf.run(videos, out=args.out, config=args.config, overwrite=args.overwrite))
    paths = {"report": "report.html", "model": "model", "clip": "videos/star_circle/clip1.mp4"}
    print(NEXT_STEPS.format_map({key: shlex.quote(str(args.out / p)) for key, p in paths.items()}))
