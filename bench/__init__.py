"""Workloads, baselines, and the commands that reproduce each published figure."""
