"""Making a network by name: one of ours, any of timm's, or a class of the user's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from torch import nn

from dovf.errors import InputError, some, unknown
from dovf.inputs import Input
from dovf.models import hub
from dovf.models.plugged import Plugged, is_class_path
from dovf.models.zoo.catalogue import NETWORKS

LOADING_OPTIONS = {"pretrained", "pretrained_cfg", "pretrained_cfg_overlay", "checkpoint_path"}
"""With these timm would read or fetch other weights, and options may come from a stranger."""


def create(name: str, options: dict[str, Any], spec: Input | None = None) -> nn.Module:
    """The network as its constructor leaves it. `spec` is its input, if that is settled."""
    with _blaming_options(name, options):
        if name in NETWORKS:
            return NETWORKS[name](**options)
        if is_class_path(name):
            return Plugged(name, spec, **options)
        return _timm(name).create_model(name, pretrained=False, **_for_timm(options))


def complete_options(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """What `create` takes, from the `options` setting."""
    if name in NETWORKS:
        return dict(given)
    if is_class_path(name):
        # Apart from those that training adds, which their constructor may not know.
        return {"init_args": dict(given)}
    family = _timm(name).models.model_entrypoint(name).__module__.rpartition(".")[2]
    any_size = family in {"vision_transformer", "deit", "eva", "xclip"}
    return ({"dynamic_img_size": True} if any_size else {}) | dict(given)


def download(name: str, options: dict[str, Any]) -> nn.Module:
    """The network with timm's published weights."""
    timm = None if name in NETWORKS else _timm(name)
    cfg = timm and timm.get_pretrained_cfg(name)
    if not (timm and cfg and cfg.has_weights):
        raise InputError(
            f"No pretrained weights come with '{name}'; set weights to random, "
            "or to a published file with its layout."
        )
    keywords = _for_timm(options)
    if cfg.hf_hub_id:
        source = {"file": hub.hub_file(name, cfg), "custom_load": cfg.custom_load == "hf"}
        keywords |= {"pretrained_cfg_overlay": source}
    else:
        hub.announce(name)
    try:
        with _blaming_options(name, options):
            return timm.create_model(name, pretrained=True, **keywords)
    except OSError as error:
        raise hub.unavailable(name) from error


def _for_timm(options: dict[str, Any]) -> dict[str, Any]:
    if refused := LOADING_OPTIONS.intersection(options):
        raise InputError(
            f"A backbone's options cannot hold {some(sorted(refused))}; "
            "only the weights setting says where weights come from."
        )
    return dict(options)


@contextmanager
def _blaming_options(name: str, options: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (TypeError, ValueError, AssertionError) as error:
        given, reason = options.get("init_args", options), str(error).rstrip(".")
        raise InputError(f"{name} cannot be built with the options {given}: {reason}.") from error


def _timm(name: str) -> Any:
    """The timm module, once it is sure to know `name`."""
    import timm

    from dovf.models.zoo import xclip  # noqa: F401

    # A prefix such as hf-hub: would make a saved model depend on a place outside its folder.
    if ":" in name or not timm.is_model(name):
        raise unknown("backbone", name, [*NETWORKS, *timm.list_models()])
    if "." in name and name not in (tagged := timm.list_models(include_tags=True)):
        raise unknown("backbone", name, tagged)
    return timm
