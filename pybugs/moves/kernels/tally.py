"""What kernels count for the report on a run's updates."""

# A move's tally since the record began: its proposals, the sum of their chances, divergences, and gradients.
TRIES, SUCCESSES, DIVERGENCES, GRADIENTS, TALLY = range(5)
