"""The process that `timmodel table` starts for each job."""

import os

from shards.console import new_app, run
from timmodel.cli.training import keep_freed_memory
from timmodel.scoring.jobs import JOB_VARIABLE, Job, carry_out

app = new_app("Train and score one row of a table.")


@app.command()
def main() -> None:
    keep_freed_memory()
    carry_out(Job.model_validate_json(os.environ[JOB_VARIABLE]))


if __name__ == "__main__":
    run(app)
