"""Lets `python -m cardioprob` run the command line."""

from cardioprob.cli import run

if __name__ == "__main__":
    run()
