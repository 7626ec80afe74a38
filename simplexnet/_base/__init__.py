"""What every layer needs: errors, array checks, kernels, threads and safe writes. Start with `jit.py`."""
