"""Faster or leaner versions of a model's operations. Each equals the plain one."""
