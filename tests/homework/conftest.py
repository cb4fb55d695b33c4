import csv
from functools import cache

import pytest

from microbp.cli.main import main

IDS = [f"s{k:03}" for k in range(1, 7)]


@pytest.fixture(scope="session")
def folder_of(tmp_path_factory):
    """Sets a source for six students, once for all the tests."""

    @cache
    def folder(source):
        place = tmp_path_factory.mktemp("homework")
        (place / "class.csv").write_text("\n".join(["student", *IDS]))
        files = ["--roster", str(place / "class.csv"), "-o", str(place / "hw")]
        with pytest.raises(SystemExit) as stop:
            main(["homework", *source.split(), *files])
        assert not stop.value.code
        return place / "hw"

    return folder


@pytest.fixture
def rows():
    def read(path):
        with open(path, encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    return read
