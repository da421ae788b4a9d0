"""The kernels of the larger moves. They see only arrays, and allocate nothing."""
