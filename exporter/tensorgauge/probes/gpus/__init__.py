"""Finds a probe a GPU on which it disturbs nobody."""
