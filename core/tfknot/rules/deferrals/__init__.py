"""Traces what a data source that is not read until apply brings about, for the two rules on that."""
