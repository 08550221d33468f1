"""What `fast` and `tiny` put round the operator, so that they paint over the source."""
