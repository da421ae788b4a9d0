"""The release. It has a file of its own so that any layer can import it without the package's front door."""

__version__ = "0.2.0"
