"""The `timmodel` command. Its modules import nothing heavy until a command runs."""

import atexit
import gc

from shards.support.console import new_app, run
from timmodel.cli import editing, narrate, scoring, study, training

app = new_app("Train, score and apply TIM-GAN, which edits images by text instruction.")
app.add_typer(training.app)
app.add_typer(editing.app)
app.add_typer(scoring.app)
app.add_typer(study.app, name="study")
app.add_typer(narrate.app, name="narrate")


def main() -> None:
    # Collecting among the objects of torch and transformers, while they load and again at exit,
    # would be a third of a short command's time.
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)
    run(app)
