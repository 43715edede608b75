"""Finding the file of a timm model's weights on the Hugging Face hub, or in its cache."""

import errno
import logging
from typing import Any

from dovf.errors import InputError

log = logging.getLogger(__name__)

DISK_FAULTS = (errno.ENOSPC, errno.EACCES, errno.EROFS)


def announce(name: str) -> None:
    log.warning("Downloading the weights of %s; later runs use the cached copy.", name)


def unavailable(name: str) -> InputError:
    return InputError(
        f"The weights of {name} are not cached and could not be downloaded; check the network."
    )


def hub_file(name: str, cfg: Any) -> str:
    """The path of the weights that timm's `cfg` names. If they are cached, the hub is not asked."""
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError

    repo, _, revision = cfg.hf_hub_id.partition("@")
    place: dict[str, Any] = {"repo_id": repo, "revision": revision or None}
    files = _files(cfg.hf_hub_filename)
    for file in files:
        if isinstance(cached := hub.try_to_load_from_cache(filename=file, **place), str):
            return cached
    announce(name)
    try:
        for file in files:
            # This asks once, where a download would try a dead network again and again.
            url = hub.hf_hub_url(filename=file, **place)
            try:
                hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
            except HfHubHTTPError as error:
                # Only an absent file is passed over: a passing fault must not pick another.
                if error.response.status_code in (403, 404):
                    continue
                raise
            return hub.hf_hub_download(filename=file, **place)
    except Exception as error:  # Each version of the hub's client has its own HTTP library.
        if getattr(error, "errno", None) in DISK_FAULTS:
            raise
        raise unavailable(name) from error
    raise InputError(f"The hub does not offer the weights of {name}; if they are gated, log in.")


def _files(named: str | None) -> list[str]:
    """As timm does, prefer the safetensors twin of the file that is named."""
    if named is None:
        # The last is for CLIP's repositories, whose format timm converts.
        return [*_files("pytorch_model.bin"), "open_clip_model.safetensors"]
    twin = named.replace("pytorch_model.bin", "model.bin").replace(".bin", ".safetensors")
    return list(dict.fromkeys([twin, named]))
