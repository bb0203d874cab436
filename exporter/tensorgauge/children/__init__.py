"""Starts, watches and reaps child processes."""
