"""The process that `timmodel table` starts for each job."""

import os

from shards.support.console import new_app, run
from timmodel.devices import keep_freed_memory
from timmodel.editing.tables.jobs import JOB_VARIABLE, TableJob, carry_out

app = new_app("Train and score one row of a table.")


@app.command()
def main() -> None:
    keep_freed_memory()
    carry_out(TableJob.model_validate_json(os.environ[JOB_VARIABLE]))


if __name__ == "__main__":
    run(app)
