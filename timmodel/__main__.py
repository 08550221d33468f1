"""The entry point of the `timmodel` command."""

import sys


def main() -> None:
    """Load the command here, so that a Ctrl-C during its imports is as quiet as a later one."""
    try:
        from timmodel.cli import main as run

        run()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
