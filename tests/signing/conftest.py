from tests.landing.conftest import serve_on  # noqa: F401
from tests.server.conftest import stepped  # noqa: F401
