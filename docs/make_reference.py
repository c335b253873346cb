"""Writes docs/reference.md from the docstrings: python docs/make_reference.py"""

import ast
import dataclasses
import inspect
import re
import textwrap
from itertools import pairwise
from pathlib import Path

import resight

PAGE = Path(__file__).with_name("reference.md")
HEAD = """# Python reference

Bad input raises `resight.ResightError`, a `ValueError`. Names that are not on this page may change.
`docs/make_reference.py` writes it from the docstrings.

The examples run in the folder that `resight demo --footage` makes, after this:

```python
from pathlib import Path

import numpy as np
from PIL import Image

from resight import Filter, Gallery, generate  # and whatever else an example names

site = Gallery("site")
generate("people", 9, cameras=2)
```
"""
SECTIONS = {
    "Galleries": "Gallery Filter VideoSettings link search_files report serve",
    "Live cameras": "watch Identifier",
    "Embedding": "load Embedder embed_files compare detect_people",
    "Models": "named_models read_model info adapt calibrate convert export",
    "Data and scores": "read_dataset inspect_data generate evaluate score",
    "Training": "train recipe Recipe SRBlock reproduce explain",
    "Demos": "demo_site demo",
}


def calls(name):
    """A public name, and those of its methods that have an example, with their full names."""
    own = getattr(resight, name)
    if ">>>" in (own.__doc__ or ""):
        yield name, own
    for base in reversed(own.__mro__) if inspect.isclass(own) else ():
        for method, function in vars(base).items():
            is_own = inspect.isfunction(function) and function.__module__.startswith("resight")
            if is_own and ">>>" in (function.__doc__ or ""):
                yield f"{name}.{method}", function


def parts(call):
    """Its summary, what it says of each argument, and its example."""
    text, _, example = inspect.getdoc(call).partition("\n\nExample:\n")
    summary, _, arguments = text.partition("\n\nArgs:\n")
    said = dict(re.findall(r"^    (\w+): (.*(?:\n     .*)*)", arguments, re.MULTILINE))
    if dataclasses.is_dataclass(call):
        for field, after in pairwise(ast.parse(inspect.getsource(call)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                said[field.target.id] = after.value.value
    return summary, said, textwrap.dedent(example)


def parameters(call):
    return [each for each in inspect.signature(call).parameters.values() if each.name != "self"]


def describe(name, call):
    summary, said, example = parts(call)
    lines = [f"### {name}", "", summary, ""]
    if own := parameters(call):
        lines += ["| Argument | Default | Meaning |", "| --- | --- | --- |"]
        lines += [
            f"| {_shown(p)} | {_default(p)} | {' '.join(said[p.name].split())} |" for p in own
        ]
        lines += [""]
    return "\n".join([*lines, "```pycon", example.replace("  # doctest: +SKIP", ""), "```"])


def _shown(parameter):
    stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
    return f"`{stars}{parameter.name}{'=' if parameter.kind == parameter.KEYWORD_ONLY else ''}`"


def _default(parameter):
    value = parameter.default
    if value is parameter.empty:
        return ""
    if dataclasses.is_dataclass(value):
        return f"`{type(value).__name__}()`"
    return f"`{str(value) if isinstance(value, Path) else value!r}`"


def reference():
    blocks = [HEAD + "\nAn argument that ends in `=` is given by name."]
    for title, names in SECTIONS.items():
        blocks += [f"## {title}"]
        blocks += [describe(*call) for name in names.split() for call in calls(name)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
