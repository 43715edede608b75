"""Fitting a network's first and last layers to a new input and new classes."""

from dataclasses import replace
from statistics import fmean

from torch import nn

from dovf.inputs import Input
from dovf.models.backbone import Backbone
from dovf.models.consensus import Consensus
from dovf.models.pixels import Pixels


def adapt(
    start: Backbone,
    spec: Input,
    classes: list[str],
    dropout: float,
    head_std: float,
    consensus: Consensus | None = None,
) -> Backbone:
    """A copy of `start` to train. Its classifier is new unless classes and consensus both stay."""
    old = start.blueprint
    changes = {"in_chans": spec.channels, "num_classes": len(classes), "drop_rate": dropout}
    if consensus:
        changes |= {"num_classes": 0, "drop_rate": 0.0}  # It brings its own of both.
    new = replace(
        old, options=old.options | changes, input=spec, classes=classes, consensus=consensus
    )
    net = new.build()
    cfg, state = start.net.pretrained_cfg, start.net.state_dict()
    if (old.input.modality, old.input.channels) != (spec.modality, spec.channels):
        new = replace(new, pixels=_rescaled(old.pixels, spec))
        for key in (f"{name}.weight" for name in _names(cfg["first_conv"])):
            # TSN's cross-modality initialisation: the mean over colours, in every channel.
            state[key] = state[key].mean(1, keepdim=True).repeat_interleave(spec.channels, 1)
    if (old.classes, old.consensus_kind) != (classes, new.consensus_kind):
        for name in ("consensus",) if consensus else _names(cfg["classifier"]):
            head = net.get_submodule(name)
            for parameter in head.parameters():
                nn.init.normal_(parameter, std=head_std if parameter.ndim > 1 else 0)
            state |= head.state_dict(prefix=f"{name}.")
    # A classifier of the other sort is left behind.
    net.load_state_dict({key: state.get(key, fresh) for key, fresh in net.state_dict().items()})
    return Backbone(new, net)


def _names(names: str | tuple[str, ...]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


def _rescaled(pixels: Pixels, spec: Input) -> Pixels:
    """The same spread, around no movement."""
    if spec.is_flow:
        return Pixels((128.0,), (fmean(pixels.std),))
    return (
        replace(pixels, mean=(0.0,) * len(pixels.mean)) if spec.modality == "rgb_diff" else pixels
    )
