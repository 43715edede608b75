"""Folding batch normalisation into the convolution before it, in any network."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from dovf.models.winograd import WinogradConv3d


def fold_batch_norms(net: nn.Module, example: Tensor, keep: Collection[str] = ()) -> None:
    """Change `net`, in evaluation mode, into a faster one with the same output.

    Args:
        example: An input, run once to see what feeds what.
        keep: Modules whose own output must not change.
    """
    for conv_name, norm_name in _pairs(net, example):
        # Folding changes the output of the convolution, and of any container that ends with it.
        if any(_within(conv_name, name) and not _within(norm_name, name) for name in keep):
            continue
        conv: Any = net.get_submodule(conv_name)
        norm: Any = net.get_submodule(norm_name)
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight,
            conv.bias,
            norm.running_mean,
            norm.running_var,
            norm.eps,
            norm.weight,
            norm.bias,
        )
        # timm's norm layers hold their activation.
        rest = nn.Sequential()
        for name, child in norm.named_children():
            rest.add_module(name, child)
        net.set_submodule(norm_name, rest)


def _within(name: str, container: str) -> bool:
    return f"{name}.".startswith(f"{container}.")


def _pairs(net: nn.Module, example: Tensor) -> list[tuple[str, str]]:
    """Each convolution whose output goes to one batch norm and nowhere else, with that norm."""
    from timm.layers import BatchNormAct2d, Conv2dSame

    # Exact types: a subclass may use its weights in another way.
    convs, norms = (
        (nn.Conv2d, nn.Conv3d, WinogradConv3d, Conv2dSame),
        (nn.BatchNorm2d, nn.BatchNorm3d, BatchNormAct2d),
    )
    names = {module: name for name, module in net.named_modules()}
    calls: Counter[nn.Module] = Counter()
    made_by, fed = {}, []

    def record(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls[module] += 1
        if type(module) in convs:
            made_by[output.grad_fn] = module
        elif module.running_mean is not None:
            fed.append((inputs[0].grad_fn, module))

    if not any(type(module) in norms for module in names):
        return []
    hooks = [
        module.register_forward_hook(record) for module in names if type(module) in convs + norms
    ]
    with torch.enable_grad():
        uses = _count_uses(net(example.clone().requires_grad_()))
    for hook in hooks:
        hook.remove()
    return [
        (names[made_by[node]], names[norm])
        for node, norm in fed
        if node in made_by and uses[node] == calls[made_by[node]] == calls[norm] == 1
    ]


def _count_uses(output: Tensor) -> Counter[Any]:
    """How many operations read each node of the autograd graph."""
    uses: Counter[Any] = Counter()
    pending: list[Any] = [output.grad_fn]
    while pending:
        for node, _ in pending.pop().next_functions:
            uses[node] += 1
            if node is not None and uses[node] == 1:
                pending.append(node)
    return uses
