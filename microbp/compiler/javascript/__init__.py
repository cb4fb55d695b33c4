"""The back end for Pyodide, which cannot make machine code: it prints JavaScript."""
