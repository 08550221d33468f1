"""The training engine. It knows no model: each gives `launch` a job, which `loop` runs."""
