"""The only importer of Ray: connecting, Data jobs, Train workers and Tune sweeps."""
