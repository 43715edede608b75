"""The frame encoder of X-CLIP (Ni et al., 2022): CLIP's ViT-B/32, tuned on Kinetics-400.

Importing this adds it to timm's models. The token by which X-CLIP's frames inform each other is
left out, so a frame's features do not depend on which others are sampled.
"""

from functools import partial
from typing import Any

import torch
from timm.models import (
    VisionTransformer,
    build_model_with_cfg,
    generate_default_cfgs,
    register_model,
)
from torch import Tensor, nn

# timm finds a model's sources under this name. Its default pixel scaling is X-CLIP's.
default_cfgs = generate_default_cfgs(
    {
        "xclip_base_patch32.k400": {
            "hf_hub_id": "microsoft/xclip-base-patch32",
            "num_classes": 0,
            "first_conv": "patch_embed.proj",
            "classifier": "head",
        }
    }
)

BLOCK = {
    "norm1": ["layer_norm1"],
    "attn.qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "attn.proj": ["self_attn.out_proj"],
    "norm2": ["layer_norm2"],
    "mlp.fc1": ["mlp.fc1"],
    "mlp.fc2": ["mlp.fc2"],
}
"""The published layers that make up each of timm's."""


def timm_state(published: dict[str, Tensor], net: Any) -> dict[str, Tensor]:
    """The frame encoder's tensors under timm's names."""
    own = {key.removeprefix("vision_model."): value for key, value in published.items()}
    layers = {"norm_pre": ["pre_layernorm"], "norm": ["post_layernorm"]} | {
        f"blocks.{block}.{layer}": [f"encoder.layers.{block}.{part}" for part in parts]
        for block in range(len(net.blocks))
        for layer, parts in BLOCK.items()
    }
    return {
        "cls_token": own["embeddings.class_embedding"][None, None],
        "pos_embed": own["embeddings.position_embedding.weight"][None],
        "patch_embed.proj.weight": own["embeddings.patch_embedding.weight"],
    } | {
        f"{layer}.{kind}": torch.cat([own[f"{part}.{kind}"] for part in parts])
        for layer, parts in layers.items()
        for kind in ("weight", "bias")
    }


@register_model
def xclip_base_patch32(pretrained: bool = False, **options: Any) -> nn.Module:
    shape: dict[str, Any] = {"patch_size": 32, "pre_norm": True, "act_layer": "quick_gelu"}
    return build_model_with_cfg(
        VisionTransformer,
        "xclip_base_patch32",
        pretrained,
        pretrained_filter_fn=timm_state,
        norm_layer=partial(nn.LayerNorm, eps=1e-5),
        **shape | options,
    )
