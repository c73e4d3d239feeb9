"""Paths and buckets, safe writes, and the model hub."""
