"""Our own networks: the papers' sizes, and the interface that they share with timm."""

import pytest
import torch
from torch import nn

from dovf.errors import InputError
from dovf.models.zoo.catalogue import NETWORKS

# The numbers that each layer puts out for one input; for the first two, DOVF's Table 1.
LAYERS = {
    "bninception": {
        "fc-action": 101,
        "global_pool": 1024,
        "inception_5b": 50176,
        "inception_5a": 50176,
        "inception_4e": 51744,
    },
    "vgg16": {"fc8": 101, "fc7": 4096, "fc6": 4096, "pool5": 25088, "conv5_3": 100352},
    "c3d": {
        "conv1a": 64 * 16 * 112**2,
        "pool1": 64 * 16 * 56**2,
        "conv2a": 128 * 16 * 56**2,
        "pool2": 128 * 8 * 28**2,
        "conv3a": 256 * 8 * 28**2,
        "conv3b": 256 * 8 * 28**2,
        "pool3": 256 * 4 * 14**2,
        "conv4a": 512 * 4 * 14**2,
        "conv4b": 512 * 4 * 14**2,
        "pool4": 512 * 2 * 7**2,
        "conv5a": 512 * 2 * 7**2,
        "conv5b": 512 * 2 * 7**2,
        "pool5": 8192,
        "fc6": 4096,
        "fc7": 4096,
        "fc8": 101,
    },
    "c3d_search": {"pool5": 4096, "fc6": 2048, "fc7": 2048, "fc8": 101},
    "c3d_small": {"pool5": 256, "fc6": 256, "fc7": 256, "fc8": 101},
}


def outline(name, **options):
    """The network with shapes but no values, which costs next to nothing to build and run."""
    with torch.device("meta"):
        return NETWORKS[name](**options).eval()


def blank_input(net):
    channels, *sides = net.pretrained_cfg["input_size"]
    frames = [net.frames] if hasattr(net, "frames") else []
    return torch.zeros(2, channels, *frames, *sides, device=next(net.parameters()).device)


def activations(net, x, names):
    """What hooks on the named layers hold once the whole network has run."""
    seen = {}
    hooks = [
        net.get_submodule(name).register_forward_hook(
            lambda _module, _input, output, name=name: seen.update({name: output})
        )
        for name in names
    ]
    with torch.no_grad():
        net(x)
    for hook in hooks:
        hook.remove()
    return seen


def count(net):
    return sum(parameter.numel() for parameter in net.parameters())


def test_every_network_is_enrolled():
    assert LAYERS.keys() == NETWORKS.keys()


@pytest.mark.parametrize("name", NETWORKS)
def test_layers_have_the_papers_names_and_sizes(name):
    net = outline(name, num_classes=101)
    seen = activations(net, blank_input(net), LAYERS[name])
    assert {layer: output[0].numel() for layer, output in seen.items()} == LAYERS[name]


@pytest.mark.parametrize("name", NETWORKS)
def test_follows_timms_conventions(name):
    net = outline(name, num_classes=7, in_chans=10, drop_rate=0.25)
    assert net.get_submodule(net.pretrained_cfg["first_conv"]).in_channels == 10
    assert net.get_submodule(net.pretrained_cfg["classifier"]) is net.get_classifier()
    assert [m.p for m in net.modules() if isinstance(m, nn.Dropout)] == [0.25]

    features = net.forward_features(net.pixels.normalise(blank_input(net)))
    assert features.shape[1] == net.num_features
    assert net.forward_head(features).shape == (2, 7)
    assert net.forward_head(features, pre_logits=True).shape == (2, net.head_hidden_size)
    for classes in (0, 3):
        net.reset_classifier(classes)
        assert net.num_classes == classes
        assert net.forward_head(features).shape == (2, classes or net.head_hidden_size)


@pytest.mark.parametrize("name", ["bninception", "vgg16"])
def test_image_networks_take_other_sizes(name):
    assert outline(name)(torch.zeros(1, 3, 112, 150, device="meta")).shape == (1, 1000)


def test_c3d_has_the_papers_parameters():
    assert count(outline("c3d")) == 79_991_015


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ({"depths": 1}, 14_344_933),
        ({"depths": 3}, 17_444_965),
        ({"depths": 5}, 20_544_997),
        ({"depths": 7}, 23_645_029),
        ({"depths": [3, 3, 5, 5, 7]}, 21_573_733),
        ({"depths": [7, 5, 5, 3, 3]}, 18_189_157),
        ({"size": 56}, 11_153_509),
        ({"size": 224}, 34_746_469),
    ],
)
def test_search_networks_have_the_papers_parameters(options, parameters):
    net = outline("c3d_search", **options)
    assert count(net) == parameters
    assert net(blank_input(net)).shape == (2, 101)


def test_search_network_starts_as_in_the_paper():
    state = NETWORKS["c3d_search"](size=8, hidden=256).state_dict()
    for name, std, bias in [
        ("conv1a.conv", 0.01, 0),
        ("conv4a.conv", 0.01, 1),
        ("fc6.fc", 0.005, 1),
        ("fc8", 0.01, 0),
    ]:
        assert state[f"{name}.weight"].std() == pytest.approx(std, rel=0.1)
        assert (state[f"{name}.bias"] == bias).all()


@pytest.mark.parametrize(("rule", "ends"), [("ceil", [1, 3, 5, 6]), ("pad", [0, 2, 4, 6])])
def test_pool5_rules_place_their_windows_differently(rule, ends):
    ramp = torch.arange(7.0).expand(1, 1, 2, 7, 7)
    assert outline("c3d", pool5=rule).pool5(ramp)[0, 0, 0, 0].tolist() == ends


@pytest.mark.parametrize("rule", ["ceil", "pad"])
@pytest.mark.parametrize(("frames", "size", "stages"), [(1, 8, 5), (5, 33, 3), (20, 20, 5)])
def test_c3d_fits_fc6_to_any_clip(frames, size, stages, rule):
    net = NETWORKS["c3d_small"](frames=frames, size=size, widths=[4] * stages, pool5=rule)
    assert net(blank_input(net)).shape == (2, 101)


@pytest.mark.parametrize(
    "options",
    [{"depths": 2}, {"depths": [3, 3]}, {"convs": 0}, {"size": 0}, {"pool5": "x"}, {"init": "x"}],
)
def test_c3d_names_a_bad_option(options):
    with pytest.raises(InputError, match=next(iter(options))):
        outline("c3d", **options)


def test_small_c3d_learns_the_direction_of_motion():
    torch.manual_seed(0)
    net = NETWORKS["c3d_small"](num_classes=2, widths=[8, 16], size=8, frames=4, hidden=32)

    def clips(n):
        image = torch.randint(256, (n, 3, 8, 8))
        right = torch.stack([image.roll(t, dims=-1) for t in range(4)], dim=2)
        labels = torch.arange(2).repeat_interleave(n)
        return net.pixels.normalise(torch.cat([right, right.flip(2)])), labels

    optimiser = torch.optim.SGD(net.parameters(), lr=0.01, momentum=0.9)
    for _ in range(150):
        x, labels = clips(8)
        optimiser.zero_grad()
        nn.functional.cross_entropy(net(x), labels).backward()
        optimiser.step()
    x, labels = clips(50)
    assert (net.eval()(x).argmax(1) == labels).float().mean() > 0.9
