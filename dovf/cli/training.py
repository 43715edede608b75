"""`dovf fit`, `validate` and `test`."""

from dovf.errors import InputError
from dovf.pipeline.layering import find_config, read_yaml


def main(verb: str, arguments: list[str]) -> None:
    words = [
        part
        for word in arguments
        for part in (word.split("=", 1) if word.startswith("--config=") else [word])
    ]
    for index, word in enumerate(words[:-1]):
        if word in ("--config", "-c"):
            words[index + 1] = str(find_config(name := words[index + 1]))
            if {"streams", "base", "grid"} & set(read_yaml(name)):
                raise InputError(
                    f"{name} is a recipe, for dovf run or ablate, not a training config."
                )
    from dovf.pipeline.lightning_cli import TrainingCLI, finish_dashboard
    from dovf.pipeline.lightning_errors import plain_errors

    with plain_errors():
        trainer = TrainingCLI([verb, *words]).trainer
        folder = trainer.log_dir
        finish_dashboard(trainer)
    if trainer.is_global_zero and folder:
        print(f"The results are in {folder}.")
