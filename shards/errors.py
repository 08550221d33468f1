"""The error that a user can cure."""


class InputError(Exception):
    """A mistake in a file or an option. The message names it, and the cure."""
