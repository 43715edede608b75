"""The names `L-1` to `L-5`, which count any network's layers from the top, as DOVF does."""

from typing import Any

from torch import nn

from dovf.models.zoo.trunk import Trunk


def aliases(net: nn.Module) -> dict[str, str]:
    """The layer that each name stands for."""
    from_the_top = ["logits", "pooled", *reversed(_stages(net))]
    return {f"L-{depth}": layer for depth, layer in enumerate(from_the_top[:5], start=1)}


def _stages(net: Any) -> list[str]:
    """The main layers below `pooled`, from the bottom up."""
    if isinstance(net, Trunk):
        return [*net.trunk, "fc6"] if hasattr(net, "fc6") else net.trunk
    modules = {name: module for name, module in net.named_modules() if name}
    declared = [stage["module"] for stage in getattr(net, "feature_info", [])]
    if len(stages := [name for name in dict.fromkeys(declared) if name in modules]) >= 3:
        return stages
    # Some of timm's transformers declare no stages, so their longest run of blocks stands in.
    runs = [
        [f"{name}.{child}" for child, _ in module.named_children()]
        for name, module in modules.items()
        if isinstance(module, nn.Sequential | nn.ModuleList)
    ]
    return max(runs, key=len, default=[])
