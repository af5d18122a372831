"""All the Numba code. Compile with `compiler.jit`, and check shapes before calling in."""
