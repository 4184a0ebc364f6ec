import pytest

from tests.forges import tools
from tests.install.runner import UV, Index, Runner


@pytest.fixture
def index():
    with Index() as index:
        index.add_widget("1.0")
        index.add_widget("2.0")
        yield index
        index.shutdown()


@pytest.fixture
def runner(tmp_path, index):
    return Runner(tmp_path, index)


@pytest.fixture
def uv(index, tmp_path):
    """Puts the real uv on the index. Returns the file in which it leaves its arguments and environment."""
    tools.require(UV)
    seen = tmp_path / "seen-by-uv"
    index.add_uv(f'{{ echo "$@"; env; }} >"{seen}"; exec "{UV}" "$@"')
    return seen
