import pytest

from tests.reader import tiny


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return tiny.encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def ships(tmp_path_factory):
    return tiny.corpus(tmp_path_factory.mktemp("ships"))
