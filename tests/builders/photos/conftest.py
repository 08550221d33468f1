from tests.fixtures import street_photos  # noqa: F401
