"""Standing in for JAGS: its monitors and its way of steering chains, which serve both rjags and JAGS's scripts."""

IMITATED_VERSION = "4.3.1"
"""Callers ask for JAGS's version, and choose their commands by it."""
