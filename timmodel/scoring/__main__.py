"""The process that `timmodel table` starts for each job."""

from shards.console import new_app, run
from timmodel.scoring.jobs import carry_out

app = new_app("Train and score one row of a table.")
app.command()(carry_out)

if __name__ == "__main__":
    run(app)
