"""Making a network by name: one of ours, or any of timm's."""

import logging
from typing import Any

from torch import nn

from dovf.errors import InputError, unknown
from dovf.models.zoo.catalogue import NETWORKS

log = logging.getLogger(__name__)


def create(name: str, options: dict[str, Any]) -> nn.Module:
    """The network with random weights."""
    try:
        if name in NETWORKS:
            return NETWORKS[name](**options)
        return _timm(name).create_model(name, pretrained=False, checkpoint_path=None, **options)
    except TypeError as error:
        raise InputError(f"{name} cannot be built with the options {options}: {error}.") from error


def default_options(name: str) -> dict[str, Any]:
    """Lets a vision transformer take frames of any size."""
    if name in NETWORKS:
        return {}
    family = _timm(name).models.model_entrypoint(name).__module__.rpartition(".")[2]
    return {"dynamic_img_size": True} if family in {"vision_transformer", "deit", "eva"} else {}


def download(name: str, options: dict[str, Any]) -> nn.Module:
    """timm's published weights, from the cache without asking the hub if they are there."""
    from huggingface_hub import try_to_load_from_cache

    timm = None if name in NETWORKS else _timm(name)
    cfg = timm and timm.get_pretrained_cfg(name)
    if not (timm and cfg and cfg.has_weights):
        raise InputError(
            f"No pretrained weights come with '{name}'; set weights to random, "
            "or to a published file with its layout."
        )
    cached = try_to_load_from_cache(cfg.hf_hub_id, "model.safetensors") if cfg.hf_hub_id else None
    if isinstance(cached, str):
        options = options | {"pretrained_cfg_overlay": {"file": cached, "custom_load": False}}
    else:
        log.info("Downloading the weights of %s; later runs use the cached copy.", name)
    try:
        return timm.create_model(name, pretrained=True, **options)
    except OSError as error:
        raise InputError(
            f"The weights of {name} are not cached and could not be downloaded; check the network."
        ) from error


def _timm(name: str) -> Any:
    """The timm module, once it is sure to know `name`."""
    import timm

    # A prefix such as hf-hub: would make a saved model depend on a place outside its folder.
    if ":" in name or not timm.is_model(name):
        raise unknown("backbone", name, [*NETWORKS, *timm.list_models()])
    if "." in name and name not in (tagged := timm.list_models(include_tags=True)):
        raise unknown("backbone", name, tagged)
    return timm
