"""Users' files in, tables out, and tables back to CSV."""

from cardioprob.data.files.reading import read_table
from cardioprob.data.files.writing import write_csv

__all__ = ["read_table", "write_csv"]
