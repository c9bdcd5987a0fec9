"""Turns inputs into a report: `analyze.py` has the pipeline, and the other modules its stages."""
