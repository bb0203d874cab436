"""Reads GPUs, and works out who uses them.

The backends in `nvidia/` and `amd/` load drivers, so only a child imports them.
"""
