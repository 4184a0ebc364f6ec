import pytest

from tests.forges.github.credentials import KINDS
from tests.server.conftest import stepped  # noqa: F401


@pytest.fixture(params=KINDS)
def kind(request, github):
    """Signs in with each kind of token, with the permissions that it usually has."""
    github.sign_in(request.param)
    return request.param
