from argparse import Namespace
from typing import TYPE_CHECKING

import dovf
from dovf.cli.parsing import Parser
from dovf.cli.printing import print_table

if TYPE_CHECKING:
    from dovf.store import FeatureStore


def main(arguments: list[str]) -> None:
    parser = Parser.of("store")
    actions = parser.add_subparsers(required=True)
    listing = actions.add_parser("list", help="show the channels, or one channel's videos")
    listing.add_argument("channel", nargs="?", help="a channel's name or key")
    pruning = actions.add_parser("prune", help="remove damaged entries, and more if asked")
    pruning.add_argument("channels", nargs="*", help="names or keys of channels to remove whole")
    pruning.add_argument(
        "--missing", action="store_true", help="remove videos that are gone, moved or changed"
    )
    pruning.add_argument("--dry-run", action="store_true", help="only say how much would go")
    exporting = actions.add_parser("export", help="write a channel as a NumPy file")
    exporting.add_argument("channel", help="a channel's name or key")
    exporting.add_argument("out", help="an .npz or .npy file")
    exporting.add_argument("--data", help="only the videos of this folder or manifest")
    exporting.add_argument("--pool", choices=["mean", "max"], help="one row a video")
    exporting.add_argument("--overwrite", action="store_true", help="replace the file")
    for action, function in [(listing, _list), (pruning, _prune), (exporting, _export)]:
        action.add_argument("--store", help="by default $DOVF_STORE, or the user's cache")
        action.set_defaults(function=function)
    bare = not arguments or arguments[0].startswith("--store")
    args = parser.parse_args(["list", *arguments] if bare else arguments)
    args.function(dovf.FeatureStore(args.store), args)


def _list(store: "FeatureStore", args: Namespace) -> None:
    import yaml
    from rich.filesize import decimal

    if args.channel:
        print(yaml.safe_dump(store.channel(args.channel).identity, sort_keys=False))
        print_table(["video", "path"], [[v.name, v.path] for v in store.videos(args.channel)])
        return
    rows = []
    for channel in store.channels():
        sizes = [path.stat().st_size for path in channel.folder.rglob("*") if path.is_file()]
        extractor = channel.identity.get("extractor", {})
        source = extractor.get("init_args", {}).get("backbone") or extractor.get("class_path", "")
        rows.append(
            [channel.name, channel.key, source, len(channel.digests()), decimal(sum(sizes))]
        )
    print(store.root)
    print_table(["channel", "key", "made by", "videos", "size"], rows)


def _prune(store: "FeatureStore", args: Namespace) -> None:
    from rich.filesize import decimal

    from dovf.store.pruning import prune

    count, size = prune(store, channels=args.channels, missing=args.missing, dry_run=args.dry_run)
    print(f"{'Would remove' if args.dry_run else 'Removed'} {count} files, {decimal(size)}.")


def _export(store: "FeatureStore", args: Namespace) -> None:
    from dovf.store.export import export

    channel = store.channel(args.channel)
    if args.data:
        clips = dovf.data.read_collection(args.data).clips
        given = [store.index.identify(clip.path, clip.name) for clip in clips]
        videos = [video for video in given if video in channel]
    else:
        given = videos = store.videos(args.channel)
    rows, columns = export(channel, videos, args.out, pool=args.pool, overwrite=args.overwrite)
    lacking = f"; {len(given) - len(videos)} more are not in the store" if given != videos else ""
    print(f"Wrote {rows} × {columns} values of {len(videos)} videos to {args.out}{lacking}.")
