"""One module for each table of the report. Each has `measure(bench)`, and opens with its method."""
