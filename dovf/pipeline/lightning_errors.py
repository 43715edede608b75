"""Lightning's and jsonargparse's complaints, as one sentence."""

import inspect
import logging
import re
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from jsonargparse import ArgumentError
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities.exceptions import SIGTERMException
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from dovf.data.training import VideoData
from dovf.errors import InputError, unknown
from dovf.models import C3D, TSN

UNKNOWN_KEY = re.compile(r"(?:[Oo]ption '|unrecognized arguments: --)([\w.]+)")
FROM_WORKER = re.compile(
    r"Caught (InputError|VideoError|OSError|PermissionError) in DataLoader worker"
    r".*\n[\w.]*\1: (?:\[Errno \d+\] )?(.+?)\.?\s*\Z",
    re.DOTALL,
)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's tips, which are about scripts that dovf's users did not write."""
    loggers = [logging.getLogger(f"lightning.{part}") for part in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PossibleUserWarning)
            warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
            warnings.filterwarnings("ignore", module="lightning.pytorch.cli")
            warnings.filterwarnings("ignore", "Checkpoint directory .* is not empty")
            warnings.filterwarnings("ignore", "The dirpath has changed")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Run Lightning quietly, and raise faults in its config as InputErrors."""
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    try:
        with quiet_lightning():
            yield
    except (ArgumentError, MisconfigurationException) as error:
        raise _condensed(str(error)) from error
    except SIGTERMException:
        # Lightning's own status is 0, which a scheduler would take for success.
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as error:
        # On Ctrl-C, Lightning exits without a word, and leaves the process deaf to the next.
        if isinstance(error.__context__, KeyboardInterrupt):
            signal.signal(signal.SIGINT, on_ctrl_c)
            raise KeyboardInterrupt from None
        raise
    except (ValueError, OSError, RuntimeError) as error:
        # jsonargparse wraps what a constructor raises.
        if isinstance(error, ValueError) and isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        # A DataLoader makes a worker's whole traceback the message.
        if fault := FROM_WORKER.match(str(error)):
            raise InputError(f"{fault[2]}.") from error
        if str(error).startswith("DataLoader worker (pid"):
            raise ChildProcessError(
                "A process that reads videos has died, perhaps for lack of memory"
            ) from error
        raise


def _condensed(message: str) -> InputError:
    if misspelt := UNKNOWN_KEY.search(message):
        classes = (TSN, C3D, VideoData, Trainer)
        known = {name for cls in classes for name in inspect.signature(cls).parameters}
        name = misspelt[1].rpartition(".")[2]
        if name not in known:
            return unknown("setting", name, sorted(known))
        return InputError(f"The setting {misspelt[1]} does not belong there.")
    keys = ".".join(re.findall(r'Parser key "(.*?)"', message))
    noise = r"Parser key|Does not validate|Subtypes:|Errors:|Given value type|Problem with|NoneType"
    lines = [line.strip(" -.") for line in message.splitlines() if not re.search(noise, line)]
    sentence = "; ".join(line for line in dict.fromkeys(lines) if line and len(line) < 300)
    return InputError(f"{keys}: {sentence}." if keys else f"{sentence or message}.")
