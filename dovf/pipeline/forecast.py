"""What an ablation would compute, and how much disk that would take."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from dovf.components import settings_of
from dovf.encoders.codebooks import CodebookEncoder
from dovf.errors import VideoError
from dovf.extractor import Extractor
from dovf.models import Network
from dovf.models.compute import Compute
from dovf.pipeline.runs import Run
from dovf.pipeline.shared_work import Pass, Passes, needs
from dovf.plan import Plan
from dovf.video import open_video, views

FLOW_BYTES_PER_PIXEL = 0.2
"""Of a cached field. It is about that on UCF101, and less for calmer videos."""


@dataclass(frozen=True)
class Step:
    """One piece of work, and the bytes that it would add to the store."""

    kind: str
    what: str
    size: int


def forecast(runs: Sequence[Run]) -> list[Step]:
    """Sizes are scaled up from one video of middling file size, which is really extracted."""
    trainings: dict[Path, Step] = {}
    passes, codebooks = Passes(), {}
    for run in runs:
        classes = run.collection.classes
        for name, split in needs(run):
            stream, untrained = run.recipe.streams[name], None
            if stream.training:
                from dovf.pipeline.training import TrainingJob, before_training

                job = TrainingJob.of(name, run.features.usable(split), classes, run.features)
                untrained = None if job.weights.exists() else job.folder
            if untrained:
                stream = before_training(stream, classes)
                # The weights, and until the end a checkpoint with the optimiser's state.
                size = 4 * _weight_bytes(stream.extractor)
                trainings.setdefault(untrained, Step("train", f"{name} on {split.name}", size))
            else:
                stream = run.stream_for(name, split)
            passes.of(run, name, split).add(name, stream.extractor_with_logits(classes), untrained)
            if isinstance(encoder := stream.encoder, CodebookEncoder):
                fitting = {k: v for k, v in settings_of(encoder).items() if k in encoder.FITTING}
                for output in stream.extractor.outputs:
                    for each in (
                        [split] if run.recipe.streams[name].varies_by_split else run.splits()
                    ):
                        key = repr(
                            [stream.extractor.identity(), untrained, output, fitting, each.train]
                        )
                        codebooks[key] = Step("codebook", f"{name}/{output} on {each.name}", 0)
    extractions = [step for each in passes for step in _extractions(each)]
    flows = {step.what: step for step in extractions if step.kind == "flow"}
    features = [step for step in extractions if step.kind != "flow"]
    return [*flows.values(), *trainings.values(), *features, *codebooks.values()]


def _weight_bytes(extractor: Extractor) -> int:
    assert isinstance(extractor, Network)
    return sum(tensor.nbytes for tensor in extractor.loaded.net.state_dict().values())


def _extractions(each: Pass) -> Iterator[Step]:
    features, recipe = each.run.features, each.run.recipe
    files = [features.files[clip] for clip in each.clips if clip in features.files]
    precision, device = recipe.trainer.settled_precision, recipe.trainer.device
    mean_size = fmean(file.path.stat().st_size for file in files)
    typical = sorted(files, key=lambda file: abs(file.path.stat().st_size - mean_size))
    for name, extractor in each.extractors.items():
        tasks = Plan({name: extractor}, features.store, recipe.reader, precision).tasks(files)
        if not tasks:
            continue
        compute = Compute({name: extractor}, precision).to(device)
        for file in typical:
            with suppress(VideoError):
                bags = compute.video(file.path, recipe.reader, recipe.trainer).values()
                size = sum(a.nbytes for bag in bags for a in vars(bag).values() if a is not None)
                what = f"{name} ({', '.join(extractor.outputs)}) of {len(tasks)} videos"
                yield Step("extract", what, size * len(tasks))
                yield from _flow(extractor, file.path, len(tasks))
                break


def _flow(extractor: Extractor, path: Path, n_videos: int) -> Iterator[Step]:
    if isinstance(extractor, Network) and (spec := extractor.loaded.blueprint.input).is_flow:
        video = open_video(path)
        width, height = views.resized(video.size, spec.resize)
        size = int(FLOW_BYTES_PER_PIXEL * width * height * len(video) * n_videos)
        yield Step("flow", f"{spec.flow} at {width} × {height}, unless it is cached", size)
