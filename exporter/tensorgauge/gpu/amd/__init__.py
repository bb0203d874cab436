"""Reads AMD GPUs."""
