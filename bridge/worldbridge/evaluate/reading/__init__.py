"""Trace files, checked and read into arrays."""
