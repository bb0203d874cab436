"""Reads the snapshots that profilers leave in a folder, and trusts nothing in it."""
