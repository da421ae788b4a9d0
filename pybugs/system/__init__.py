"""What pybugs needs of the machine and of Python: memory, cores, the cache, files and signals. It knows no models."""

import os

FilePath = str | os.PathLike[str]
