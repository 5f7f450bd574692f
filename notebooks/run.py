"""Run every notebook from top to bottom. With --store, keep the outputs in the files."""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

if __name__ == "__main__":
    os.environ |= {"TQDM_DISABLE": "1", "PYTHONWARNINGS": "ignore:IProgress not found"}
    for path in sorted(Path(__file__).parent.glob("*.ipynb")):
        notebook = nbformat.read(path, as_version=4)
        with tempfile.TemporaryDirectory() as folder:
            NotebookClient(
                notebook, timeout=600, record_timing=False, resources={"metadata": {"path": folder}}
            ).execute()
        if "--store" in sys.argv:
            nbformat.write(notebook, path)
        print(f"Ran {path.name}")
