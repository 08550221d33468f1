from tests.fixtures import chromium, visit  # noqa: F401
