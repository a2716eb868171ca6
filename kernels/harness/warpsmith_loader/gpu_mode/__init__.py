"""Tasks of GPU MODE, whose kernels take one nested `data` and return their outputs."""
