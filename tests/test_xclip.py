"""X-CLIP's frame encoder, against its formula on a small file with the published names."""

import torch
from torch.nn import functional as F

from dovf.models.backbone import Backbone
from dovf.models.zoo.xclip import timm_state

WIDTH, HEADS, DEPTH = 8, 2, 2


def published_tensors():
    layers = {"pre_layernorm": [WIDTH], "post_layernorm": [WIDTH]}
    for n in range(DEPTH):
        block = {f"self_attn.{name}_proj": [WIDTH, WIDTH] for name in ("q", "k", "v", "out")}
        block |= {"layer_norm1": [WIDTH], "layer_norm2": [WIDTH], "message_fc": [WIDTH, WIDTH]}
        block |= {"mlp.fc1": [4 * WIDTH, WIDTH], "mlp.fc2": [WIDTH, 4 * WIDTH]}
        layers |= {f"encoder.layers.{n}.{name}": shape for name, shape in block.items()}
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    shapes["embeddings.class_embedding"] = [WIDTH]
    shapes["embeddings.position_embedding.weight"] = [50, WIDTH]
    shapes["embeddings.patch_embedding.weight"] = [WIDTH, 3, 32, 32]
    return {name: torch.randn(shape) / 2 for name, shape in shapes.items()}


def plainly(w, image):
    def linear(x, name):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def norm(x, name):
        return F.layer_norm(x, [WIDTH], w[f"{name}.weight"], w[f"{name}.bias"], 1e-5)

    patches = F.conv2d(image, w["embeddings.patch_embedding.weight"], stride=32).flatten(1).T
    x = torch.cat([w["embeddings.class_embedding"][None], patches])
    x = norm(x + w["embeddings.position_embedding.weight"], "pre_layernorm")
    for at in (f"encoder.layers.{n}." for n in range(DEPTH)):
        y = norm(x, at + "layer_norm1")
        parts = [linear(y, f"{at}self_attn.{name}_proj").chunk(HEADS, 1) for name in "qkv"]
        heads = zip(*parts, strict=True)
        y = torch.cat([(q @ k.T / q.shape[1] ** 0.5).softmax(1) @ v for q, k, v in heads], 1)
        x = x + linear(y, at + "self_attn.out_proj")
        y = linear(norm(x, at + "layer_norm2"), at + "mlp.fc1")
        x = x + linear(y * torch.sigmoid(1.702 * y), at + "mlp.fc2")
    return norm(x[0], "post_layernorm")


def test_against_the_formula():
    torch.manual_seed(0)
    tensors, image = published_tensors(), torch.randn(3, 224, 224)
    options = {"embed_dim": WIDTH, "num_heads": HEADS, "depth": DEPTH}
    net = Backbone.load("xclip_base_patch32.k400", "random", options=options).net
    net.load_state_dict(timm_state({f"vision_model.{k}": v for k, v in tensors.items()}, net))
    torch.testing.assert_close(net(image[None])[0], plainly(tensors, image), atol=1e-4, rtol=1e-4)
