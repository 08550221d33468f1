from tests.fixtures import renderer, street_photos  # noqa: F401
