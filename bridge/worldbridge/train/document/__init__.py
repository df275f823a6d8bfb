"""The experiment document: its YAML, its keys, its secrets and its grid of runs."""
