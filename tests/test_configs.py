"""Every shipped config loads."""

import pytest
import yaml

from dovf.configs import shipped
from dovf.pipeline.building import build_recipe
from dovf.pipeline.grid import read_grid
from dovf.pipeline.layering import read_layers, with_init_args
from dovf.pipeline.lightning_cli import TrainingCLI

LAYERS = {name: read_layers(name)[0] for name in shipped()}
TRAININGS = [name for name, layer in LAYERS.items() if "model" in layer]
ABLATIONS = [name for name, layer in LAYERS.items() if "grid" in layer]


@pytest.mark.parametrize("name", TRAININGS)
def test_training(name):
    data = TrainingCLI(with_init_args(LAYERS[name]), run=False).datamodule
    assert data.validation is None
    assert data.reader == ("pyav" if "small" in name else "decord")


@pytest.mark.parametrize("name", sorted(set(LAYERS) - {*TRAININGS, *ABLATIONS}))
def test_recipe(name):
    resolved = build_recipe(name).to_yaml()
    assert build_recipe(yaml.safe_load(resolved)).to_yaml() == resolved


@pytest.mark.parametrize("name", ABLATIONS)
def test_ablation_on_the_papers_recipe_and_a_small_one(name):
    on_c3d = LAYERS[name]["base"].startswith("c3d")
    for base in [[], ["c3d/scratch-small"]] if on_c3d else [["dovf/paper"], ["dovf/small"]]:
        grid = read_grid([*base, name], {})
        recipes = [cell.recipe.to_yaml() for cell in grid.cells if cell.recipe]
        assert len(set(recipes)) == len(recipes) > 2
        assert set(grid.published.accuracy) <= {cell.name for cell in grid.cells}
