"""Results on standard output."""

from collections.abc import Iterable, Sequence
from typing import Any


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=None, pad_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*map(str, row))
    # Names are the user's text, not markup, and are never cut to fit.
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def print_metrics(metrics: dict[str, Any]) -> None:
    splits = metrics["splits"]
    rows = [
        [row.get("name", "mean"), row.get("n_train", ""), row.get("n_test", "")]
        + [percent(share) for share in [*row["streams"].values(), row["accuracy"]]]
        for row in splits + ([metrics] if len(splits) > 1 else [])
    ]
    if averages := metrics.get("score_average"):
        shares = [averages.get(name) for name in [*metrics["streams"], "fused"]]
        rows.append(["score averaging", "", "", *map(percent, shares)])
    print_table(["split", "train", "test", *metrics["streams"], "fused"], rows)
    if hits := metrics.get("hits"):
        print()
        _print_hits(hits)
    pooled = f" over {splits[0]['n_folds']} held-out folds" if "n_folds" in splits[0] else ""
    print(
        f"\nAccuracy {percent(metrics['accuracy'])}{pooled}, "
        f"mean class accuracy {percent(metrics['mean_class_accuracy'])}{left_out(metrics)}."
    )


def left_out(metrics: dict[str, Any]) -> str:
    """The videos that an accuracy says nothing of, to follow it."""
    counts = {
        "unreadable and skipped": len(metrics["skipped"]),
        "listed but absent": metrics["n_absent"],
        "unlisted or unlabelled": metrics["n_unlisted"],
    }
    return "".join(f"; {count} {what}" for what, count in counts.items() if count)


def _print_hits(hits: dict[str, Any]) -> None:
    columns = [(level, k) for level in ("clip", "video") for k in ("hit@1", "hit@5")]
    rows = [
        [name, *(percent(hits[level].get(name, {}).get(k)) for level, k in columns)]
        for name in hits["video"]
    ]
    print_table(["stream", *map(" ".join, columns)], rows)
