"""Print a constraint that pins each of the product's dependencies to its lower bound."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["papers"], *extras["video"], *extras["web"]]:
    name, bound = requirement.split(">=")
    print(f"{name}=={bound}")
