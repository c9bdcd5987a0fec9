"""Starts the `tfknot` command."""

import gc


def main() -> None:
    # Most of a short run goes to imports, and they leave no garbage worth looking for.
    gc.disable()
    from tfknot_service import cli

    gc.freeze()
    gc.enable()
    cli.main()


if __name__ == "__main__":
    main()
