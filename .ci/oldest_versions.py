"""Prints pip constraints that hold each dependency to the oldest version that it may have."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = [project["optional-dependencies"][extra] for extra in ("image", "dask", "plot")]
for requirements in [project["dependencies"], *extras]:
    for requirement in requirements:
        name, version = requirement.split(">=")
        print(f"{name.split('[')[0]}=={version}")
