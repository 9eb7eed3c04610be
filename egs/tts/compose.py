"""Save a trained model with heads added, as a config's `init` and `model` sections describe it.

Usage: python compose.py conf/resynth.yaml -o MODEL [KEY=VALUE]...
"""

import argparse
import sys
from pathlib import Path

import enhkit
from enhkit.config import apply_overrides, read_config
from enhkit.training import starting_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_intermixed_args()
    try:
        config = apply_overrides(read_config(arguments.config), arguments.overrides)
        model = starting_model(config.get("model"), config.get("init")).model
    except enhkit.EnhkitError as error:
        sys.exit(f"error: {error}")
    enhkit.save_model(model, arguments.output, half=True)


if __name__ == "__main__":
    main()
