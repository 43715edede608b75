import pytest
import yaml

from dovf.encoders import VLAD, Mean
from dovf.models import hub
from dovf.pipeline.building import build_recipe
from tests.conftest import TINY


def test_resolved_config_gives_the_same_recipe():
    resolved = build_recipe(TINY, {"seed": 3, "group": "^[a-z]+"}).to_yaml()
    assert build_recipe(yaml.safe_load(resolved)).to_yaml() == resolved


def test_a_tweak_lies_over_the_default_but_a_recipe_stands_alone():
    tweaked = build_recipe({"streams": {"motion": {"head": {"init_args": {"C": 1}}}}})
    assert list(tweaked.streams) == ["appearance", "motion"]
    assert (tweaked.streams["motion"].head.C, tweaked.streams["motion"].head.kernel) == (
        1,
        "linear",
    )
    own = {"streams.flow.extractor": "MotionHistograms"}
    assert list(build_recipe(own).streams) == ["flow"]
    assert list(build_recipe(["default", own]).streams) == ["appearance", "motion", "flow"]


def test_changing_an_encoder_keeps_only_its_parts():
    recipe = build_recipe(
        TINY, {"streams.appearance.encoder": "VLAD", "streams.motion.encoder": "Mean"}
    )
    assert recipe.streams["appearance"].encoder.get_params() == VLAD(parts=3).get_params()
    assert recipe.streams["motion"].encoder.get_params() == Mean().get_params()


def test_dotted_flags(cli):
    flags = {
        "streams.motion": "null",
        "streams.appearance.extractor.layers": "[pooled, norm]",
        "streams.appearance.extractor.init_args.samples": "2/s",
        "streams.appearance.head.C": "1e3",
        "trainer.devices": "2",
        "trainer.precision": "32",
        "group": "[a-z]",
    }
    words = [word for flag, value in flags.items() for word in (f"--{flag}", value)]
    config = yaml.safe_load(cli("run", "--seed=7", "--refit", *words, "--print_config").out)
    (stream,) = config["streams"].values()
    assert stream["extractor"]["init_args"]["layers"] == ["pooled", "norm"]
    assert stream["extractor"]["init_args"]["samples"] == "2/s"
    assert stream["head"]["init_args"]["C"] == 1000
    assert (config["trainer"]["devices"], config["seed"], config["refit"]) == (2, 7, True)
    assert config["group"] == "[a-z]"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--sed 1", "did you mean 'seed'"),
        ("--seed x", "seed must be a whole number, not 'x'"),
        ("--seed", "lacks its value"),
        ("--config defualt", "did you mean 'default'"),
        ("--config none.yaml", "none.yaml does not exist"),
        ("--trainer.devices 0", "devices must be above zero"),
        ("--reader opencv", "'pyav' or 'decord'"),
        ("--streams.moton.weight 2", "did you mean 'motion'"),
        ("--streams.motion.weight -1", "zero or more"),
        ("--streams.motion.encoder Fisher", "did you mean 'FisherVector'"),
        ("--streams.motion.encoder os.system", "not a subclass of Encoder"),
        ("--streams.motion.encoder.cluster 3", "did you mean 'clusters'"),
        ("--streams.motion.encoder.parts 0", "streams.motion.encoder: parts must be above zero"),
        ("--streams.motion.head.c 3", "did you mean 'C'"),
        ("--streams.appearance.extractor.samples few", "'few' is not an amount"),
        (
            "--streams.appearance.encoder BagOfWords --streams.appearance.encoder.clusters 900",
            "at most",
        ),
        ("--streams.motion.encoder.seed -1", "seed must be from 0"),
        ("--streams.motion.encoder.pca 500", "streams.motion.encoder: pca is 500"),
        ("--config tsn/small-rgb", "for dovf fit"),
        ("--split 2", "no split 2"),
        ("--splits nowhere", "nowhere does not exist"),
        ("--group (", "not valid"),
    ],
)
def test_wrong_settings_get_one_sentence_before_any_work(
    cli, clips, tmp_path, store, monkeypatch, arguments, message
):
    monkeypatch.setattr(hub, "hub_file", lambda *_: pytest.fail("weights were asked for"))
    error = cli("run", clips, "--out", tmp_path / "run", *arguments.split(), status=2).err
    assert message in error
    assert error.count("\n") == 1
    assert not (tmp_path / "run").exists()
    assert not list(store.rglob("*.safetensors"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "Line 2 .* given twice"),
        ("a:\n\tb: 1", "Line 2"),
        ("- a", "name: value"),
    ],
)
def test_wrong_yaml(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(ValueError, match=message):
        build_recipe(tmp_path / "c.yaml")
