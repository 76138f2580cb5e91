"""What every layer needs from the machine: compiled kernels, threads, memory and files."""
