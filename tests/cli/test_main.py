from importlib import import_module
from pkgutil import iter_modules

import microbp.cli
from microbp.cli.main import COMMANDS


def test_every_command_is_offered():
    names = [module.name for module in iter_modules(microbp.cli.__path__) if module.name != "main"]
    defined = [name for name in names if hasattr(import_module(f"microbp.cli.{name}"), name)]
    assert sorted(COMMANDS) == defined
