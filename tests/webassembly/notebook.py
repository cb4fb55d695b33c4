"""Runs in Pyodide, for test_install.py: what a JupyterLite user does."""

import json
import sys
from pathlib import Path

WHEELS = Path("/export/wheels")


async def install():
    sys.path.append(str(next(WHEELS.glob("micropip-*.whl"))))
    import micropip

    # Pyodide's own distribution has matplotlib, but npm's copy of it has no packages.
    lock = json.loads(Path("/export/node_modules/pyodide/pyodide-lock.json").read_text())
    micropip.add_mock_package("matplotlib", lock["packages"]["matplotlib"]["version"])
    ours = next(WHEELS.glob("microbp-*.whl"))
    others = [f"emfs:{wheel}" for wheel in WHEELS.iterdir() if wheel != ours]
    await micropip.install(others, deps=False)
    await micropip.install(f"emfs:{ours}", index_urls=["emfs:/nowhere"])


def use():
    import viz
    from microbp import MLP, SGD, fit, gradcheck, squared_error, steps

    X, T = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [1], [1], [0]]
    net = MLP([2, 3, 1], seed=1)
    history = fit(net, X, T, SGD(net.parameters(), 0.9), epochs=25, batch_size=1, seed=0)
    J = squared_error(net(X[1]), T[1])
    views = [str(steps(J, view=view, digits=3)) for view in ("nodes", "neurons", "matrices")]
    return {
        "file": viz.__file__,
        "losses": history.loss,
        "texts": [*views, str(steps(J).table(digits=3))],
        "checked": bool(gradcheck(lambda x: (x * x).tanh(), 0.3)),
        "pictures": [viz.draw(J).svg[:4], viz.draw(net, J).svg[:4], viz.walkthrough(J).html[:9]],
    }


async def main():
    await install()
    print(json.dumps(use()))
