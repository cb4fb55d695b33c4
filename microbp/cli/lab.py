"""`microbp lab`: serve the lab, or write it as a static site."""

import shlex
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option


def lab(
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Write it as a static site instead. Needs Node.js.")
    ] = None,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="The port; 0 for any that is free.")
    ] = 0,
    browser: Annotated[bool, Option(help="Open it, or only print its address.")] = True,
) -> None:
    """Train a network in your browser, and step into any update."""
    if export is not None:
        from viz.lab import export as site

        print("Fetching Pyodide, Graphviz and NumPy…", flush=True)
        site.export(export)
        print(f"wrote {export}. Put it on any web host, or try it with:")
        print(f"  python -m http.server --bind 127.0.0.1 --directory {shlex.quote(str(export))}")
        return

    import webbrowser

    from microbp.support.layout_library import load_graphviz
    from viz.lab.server import Server

    def opened(server: Any) -> None:
        print(f"It is open. For another tab: {server.address}", flush=True)

    load_graphviz()
    try:
        server = Server(port, opened)
    except OSError as error:
        raise ValueError(f"port {port} cannot be used: {error.strerror}") from None
    with server, suppress(KeyboardInterrupt):
        print(f"The lab is at {server.address}\nCtrl-C stops it.", flush=True)
        if browser:  # a browser that runs in the terminal would keep the lab from answering
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.serve_forever()
