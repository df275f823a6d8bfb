"""Scored runs, pooled into the columns of a table."""
