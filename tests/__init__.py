import os

# Before NumPy and PyTorch load. On tiny matrices a second thread only spins, and takes another test's core.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
