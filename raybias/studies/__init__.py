"""The tables and figures of Saito et al. 2025, each from the sweeps that it needs."""
