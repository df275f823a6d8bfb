"""Worlds: how they are loaded, configured, saved and restored, wherever they run."""
