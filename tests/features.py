from dovf.hardware import Hardware
from dovf.models.compute import Compute


def bags_of(path, extractor, precision="32-true", device="cpu"):
    """One extractor's bags of one video, by output."""
    compute = Compute({"only": extractor}, precision).to(device)
    bags = compute.video(path, "pyav", Hardware(device, workers=0))
    return {output: bag for (_, output), bag in bags.items()}
