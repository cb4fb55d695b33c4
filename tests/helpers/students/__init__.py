"""Students' files, as source text: right ones in several styles, and bugs to plant in them.

A bug is a list of (old, new) replacements. Its name is a slip's id, perhaps with `:where` after it,
or starts with `?` if no slip describes it.
"""

import linecache

from helpers.students.engines import ENGINES
from helpers.students.networks import NETWORKS

STYLES = ENGINES | NETWORKS


def source(style, *bugs):
    text, known = STYLES[style]
    for bug in bugs:
        for old, new in known[bug]:
            assert old in text, (style, bug, old)
            text = text.replace(old, new)
    return text


def build(style, *bugs, extra=""):
    """The engine's class, the network's class or the backprop function."""
    text, names = source(style, *bugs) + extra, {"__name__": "builtins"}
    linecache.cache["student.py"] = (len(text), None, text.splitlines(keepends=True), "student.py")
    exec(compile(text, "student.py", "exec"), names)
    wanted = ("Value", "Scalar", "Var", "Node", "Network", "Net", "backprop", "gradients")
    return next(names[name] for name in wanted if name in names)


def planted(styles):
    """Each (style, bug) of these styles."""
    return [(style, bug) for style, (_, bugs) in styles.items() for bug in bugs]
