"""The lab: one page on which to train a network, go back to any update and step through it.

site/ is the page, and it does no calculus. It asks `service.Lab` for all that it shows: through
server.py for `microbp lab`, or in a worker that runs Pyodide for the site that export.py writes.
"""
