import os

# This must come before NumPy is imported. Its idle threads spin, and would take the other test worker's core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
