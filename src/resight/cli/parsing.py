"""From the words of a command line to a command's arguments."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import tyro

from resight.base.errors import require, require_extra


def run(command: Callable[..., Any], arguments: list[str]) -> None:
    """Parse the arguments by the command's signature, and call it."""
    name = command.__name__
    if name == "train" and arguments and not arguments[0].startswith("-"):
        require_extra("train", "torch", "timm")
        from resight.cli.training import train_with

        command, name, arguments = train_with(arguments[0]), f"train {arguments[0]}", arguments[1:]
    arguments = _merge_repeats(command, arguments)
    if name == "watch":
        command, arguments = _without_addresses(command, arguments)
    config: list[Any] = [tyro.conf.FlagCreatePairsOff]
    if not name.startswith("train"):  # only a recipe has settings that None turns off
        config.append(tyro.conf.DisallowNone)
    tyro.cli(command, prog=f"resight {name}", args=arguments, config=config)


def _without_addresses(
    command: Callable[..., Any], arguments: list[str]
) -> tuple[Callable[..., Any], list[str]]:
    """The parser repeats what it cannot place, and an address may hold a password."""
    words = [p for word in arguments for p in (word.split("=", 1) if word[:2] == "--" else [word])]
    stand_ins = {
        word: f"(address {n})" for n, word in enumerate(words) if re.search("[@?]|://", word)
    }
    real = {stand_in: word for word, stand_in in stand_ins.items()}

    def restored(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(restored, value))
        return type(value)(real[str(value)]) if str(value) in real else value

    @functools.wraps(command)
    def call(*positional: Any, **named: Any) -> Any:
        return command(*restored(positional), **{k: restored(v) for k, v in named.items()})

    return call, [stand_ins.get(word, word) for word in words]


def _merge_repeats(command: Callable[..., Any], arguments: list[str]) -> list[str]:
    """`--data a --data b` means `--data a b`. Another option cannot be given two values.

    tyro alone would keep only the last.
    """
    plural = {
        "--" + name.replace("_", "-")
        for name, parameter in inspect.signature(command).parameters.items()
        if re.match(r"list\[|tuple\[\w+, \.\.\.\]", str(parameter.annotation))
    }
    groups: list[list[str]] = [[]]
    current = groups[0]
    repeats = []
    for word in arguments:
        if not word.startswith("--"):
            current.append(word)
            continue
        name, equals, value = word.partition("=")
        name = name.replace("_", "-")
        earlier = next((g for g in groups if g and g[0].partition("=")[0] == name), None)
        if name in plural and earlier:
            current = earlier
        elif equals and name not in plural:
            groups.append(current := [f"{name}={value}"])
        else:
            groups.append(current := [name])
        if equals and name in plural:
            current.append(value)
        if earlier and name not in plural:
            repeats.append((name, earlier, current))
    for name, first, second in repeats:
        values = ([*group[0].split("=", 1)[1:], *group[1:]] for group in (first, second))
        require(next(values) == next(values), f"{name} takes one value, and was given twice.")
    return [word for group in groups for word in group]
