"""The release. It has a file of its own so that any layer can import it without the package's front door."""

__version__ = "0.3.0"
# What it stored still opens, with a warning.
FAULTY_RELEASE = "0.1.0"
FAULTS = f"pybugs {FAULTY_RELEASE}, whose results for some kinds of model were wrong (see the changelog)"
