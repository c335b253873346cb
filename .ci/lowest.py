"""Print a constraint that pins each of the product's dependencies to its lower bound."""

import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
of_product = (own for name, own in extras.items() if name not in ("all", "test", "dev"))
for requirement in chain(project["dependencies"], *of_product):
    name, bound = requirement.split(">=")
    print(f"{name}=={bound}")
