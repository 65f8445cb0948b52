"""The figures of both papers, drawn from a study's results."""
