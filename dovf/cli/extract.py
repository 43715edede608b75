import dovf
from dovf.cli.parsing import RecipeParser
from dovf.cli.printing import print_table


def main(arguments: list[str]) -> None:
    parser = RecipeParser.of("extract")
    parser.add_argument("data", nargs="?", help="a folder, a CSV manifest or one video")
    args = parser.parse(arguments)
    features = dovf.extract(args.data, config=args.config)
    channels = features.channels.items()
    print_table(
        ["channel", "key"], [["/".join(source), channel.key] for source, channel in channels]
    )
    print(
        f"\n{len(features.files)} videos are in {features.store.root}: "
        f"{features.n_decoded} new, {len(features.skipped)} skipped."
    )
