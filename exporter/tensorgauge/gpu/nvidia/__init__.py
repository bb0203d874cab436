"""Reads NVIDIA GPUs."""
