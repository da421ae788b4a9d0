"""JAGS's `.RNG` entries among the starting values. They decide pybugs's seed, though not its generator."""

import hashlib
import re
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Entries = Mapping[str, Any]
_ASSIGNMENT = re.compile(
    r"""(\.RNG\.(?:name|seed|state))["'`]?\s*(?:<-|=)\s*(["'][^"'\n]*|[^\n;()]*\([^()]*|[^\s;]+)"""
)


def _digest(*parts: Any) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8]) >> 11  # R's numbers hold 53 bits


def seed_from(chains: Sequence[Entries]) -> int:
    """One seed from those of all the chains, or a new one if they have none."""
    if not any(".RNG.seed" in entries or ".RNG.state" in entries for entries in chains):
        return secrets.randbits(53)
    return _digest([[(name, np.ravel(entries[name]).tolist()) for name in sorted(entries)] for entries in chains])


def entries_for(*history: int) -> dict[str, Any]:
    """What a chain hands on, so that a run which starts from its state draws new numbers. JAGS accepts them too."""
    state = np.random.default_rng(_digest(*history)).integers(1, 30_000, 3)
    return {".RNG.name": "base::Wichmann-Hill", ".RNG.state": state}


def entries_in(dump: str) -> dict[str, Any]:
    """From the text of a file of starting values."""
    found: dict[str, Any] = {}
    for name, value in _ASSIGNMENT.findall(re.sub(r"#.*", "", dump)):
        numbers = re.findall(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?", value)
        found[name] = value[1:] if name == ".RNG.name" else np.array(numbers, float)
    return found
