"""Builds `enhkit-runtime` from the repository's own setup.cfg, under another name and with fewer requirements."""

import os
import re
import sys
from configparser import ConfigParser
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import setup

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
#: Data that only `tts` and `resynth` read. Both need torch.
TORCH_ONLY_DATA = {"enhkit_tts": ["bundled/*/*.safetensors", "bundled/lexicon/*.xz"]}


def main() -> None:
    os.chdir(ROOT)  # Setuptools takes whatever is not given here from the setup.cfg of the working directory.
    sys.path.insert(0, str(ROOT))
    from enhkit.installation import FRAMEWORK_ONLY, RUNTIME

    config = ConfigParser()
    config.read("setup.cfg", encoding="utf-8")
    requirements = config["options"]["install_requires"].strip().splitlines()
    with TemporaryDirectory() as build_folder:
        setup(
            name=RUNTIME,
            description="Runs enhkit's speech enhancement and separation models, without torch",
            install_requires=[line for line in requirements if import_name(line) not in FRAMEWORK_ONLY],
            extras_require={"pipecat": ["pipecat-ai>=1.15"]},
            exclude_package_data=TORCH_ONLY_DATA,
            options={"egg_info": {"egg_base": str(HERE.relative_to(ROOT))}, "build": {"build_base": build_folder}},
        )


def import_name(requirement: str) -> str:
    return re.split(r"[^\w-]", requirement)[0].replace("-", "_")


if __name__ == "__main__":
    main()
