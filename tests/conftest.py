import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from dovf.cli import main
from dovf.models import TSN
from tests.videos import write_classes

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

TINY = Path(__file__).with_name("tiny.yaml")
TINY_TSN = TINY.with_name("tiny_tsn.yaml")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Each test's own default store, so that none touches the user's cache."""
    monkeypatch.setenv("DOVF_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("DOVF_TEST_DATA"):
        pytest.skip("DOVF_TEST_DATA does not name a folder of real videos")
    return Path(os.environ["DOVF_TEST_DATA"])


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Class folders of a square that moves down, left or right; six clips each. Do not change."""
    return write_classes(tmp_path_factory.mktemp("clips"))


@pytest.fixture
def cli(capsys):
    """Runs the real command, checks its exit status, and returns its output and error text."""

    def run(*arguments, status=0):
        actual = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        assert actual == status, captured.err
        return captured

    return run


@pytest.fixture
def epochs(monkeypatch):
    """The number of each TSN epoch that is begun. One put in `stops` is interrupted, once."""

    class Epochs(list):
        pass

    begun, real = Epochs(), TSN.on_train_epoch_start
    begun.stops = set()

    def begin(model):
        if model.current_epoch in begun.stops:
            begun.stops.clear()
            raise TimeoutError
        begun.append(model.current_epoch)
        real(model)

    monkeypatch.setattr(TSN, "on_train_epoch_start", begin)
    return begun
