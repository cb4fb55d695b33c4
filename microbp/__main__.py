"""`python -m microbp` is the `microbp` program."""

from microbp.cli.main import main

main()
