"""The entry point. A command's code is imported only when it runs."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from resight import __version__
from resight.base import errors

COMMANDS = {
    "demo": ("research", "The whole story on generated people, ending in a report"),
    "index": ("galleries", "Add pictures, folders or videos to a gallery"),
    "search": ("galleries", "Find a person in a gallery"),
    "link": ("people", "Join tracks across videos into people"),
    "people": ("people", "List a gallery's people, and name, merge or split them"),
    "watch": ("live", "Follow live cameras, and print who comes and goes"),
    "report": ("live", "Report visits, dwell times and routes, as HTML or CSV"),
    "serve": ("galleries", "Open a gallery as a web page and an HTTP API"),
    "forget": ("people", "Erase people, sources or old entries from a gallery, for good"),
    "compare": ("models", "Score two pictures against each other"),
    "embed": ("models", "Write the embeddings of pictures to a file"),
    "adapt": ("models", "Fit a model to new cameras without labels"),
    "calibrate": ("models", "Fit the same/different threshold to a site"),
    "models": ("models", "List the named models and detectors"),
    "convert": ("models", "Make a model from someone else's weights or graph"),
    "export": ("models", "Write a model as ONNX"),
    "info": ("models", "Describe a gallery, a data set, a recipe or a model"),
    "data": ("sets", "Show what a data set holds, and what is wrong with it"),
    "train": ("research", "Train a recipe"),
    "evaluate": ("sets", "Score a model on a data set"),
    "reproduce": ("research", "Run a table from either paper"),
    "explain": ("research", "Draw what a model looks at"),
}

HELP = "\n".join(
    [
        "usage: resight COMMAND [--help] ...\n\nFind the same person across cameras.\n",
        *(f"  {name:<11}{summary}" for name, (_, summary) in COMMANDS.items()),
    ]
)


def main(arguments: Sequence[str] | None = None) -> None:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(__version__ if name == "--version" else HELP)
        return
    if name not in COMMANDS:
        sys.exit(f"resight: there is no command {name!r}. Choose from {', '.join(COMMANDS)}.")
    from resight.cli.parsing import run

    errors.on_command_line = True
    try:
        run(getattr(import_module(f"resight.cli.{COMMANDS[name][0]}"), name), rest)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (errors.ResightError, OSError) as error:
        sys.exit(f"resight: {error}")
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to go on.", file=sys.stderr)
        sys.exit(130)
    finally:
        errors.on_command_line = False
