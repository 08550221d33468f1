"""The `timmodel` command. Its modules import nothing heavy until a command runs."""

from shards.console import new_app, run
from timmodel.cli import editing, narrate, rendering, scoring, serving, study, training

app = new_app("Train, score and apply TIM-GAN, which edits images by text instruction.")
app.add_typer(training.app)
app.add_typer(editing.app)
app.add_typer(scoring.app)
app.add_typer(rendering.app)
app.add_typer(serving.app)
app.add_typer(study.app, name="study")
app.add_typer(narrate.app, name="narrate")


def main() -> None:
    run(app)
