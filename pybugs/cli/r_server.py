"""What the R package starts, as `python -m pybugs.cli.r_server ADDRESS_FILE`."""

from pybugs import cli
from pybugs.r.server import serve

if __name__ == "__main__":
    cli.main(lambda arguments: serve(*arguments))
