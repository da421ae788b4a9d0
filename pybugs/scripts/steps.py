"""Turns a script into steps, so that a faulty command, argument or output is found before any of them runs."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pybugs.errors import BugsError, Place, ReadError, Source
from pybugs.graph.wording import near_miss
from pybugs.limits import MAX_NESTING, MAX_SCRIPT_COMMANDS
from pybugs.read.files import read_source
from pybugs.read.text import make_plain
from pybugs.runs.settings import whole
from pybugs.scripts.commands import COMMANDS, LEAST, READ, WRITTEN, Command
from pybugs.scripts.folders import Folders, with_ending
from pybugs.scripts.syntax import Argument, Invocation, parse_script

PICTURES = (".png", ".svg", ".pdf")
IMAGE_ENDING = ".bug"
_NUMBER = re.compile(r"[-+]?(\d{1,30}\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Step(NamedTuple):
    """`arguments` are those of the command's action, with files as paths on this machine."""

    command: Command
    arguments: dict[str, Any]
    call: Invocation


@contextmanager
def at(place: Place) -> Iterator[None]:
    """Errors with no place of their own get this one."""
    try:
        yield
    except BugsError as error:
        error.place = error.place or place
        raise


def _command(call: Invocation) -> Command:
    if command := COMMANDS.get(call.name.lower()):
        return command
    advice = near_miss(call.name[:100], [command.name for command in COMMANDS.values()]).strip()
    advice = advice or "The commands are those of OpenBUGS 3 and WinBUGS 1.4."
    raise ReadError(f"there is no script command called {call.name[:100]}", call.place, advice)


def _form(command: Command, call: Invocation) -> list[str]:
    def misfits(form: list[str]) -> int:
        pairs = zip(form, call.arguments, strict=True)
        return sum((name in LEAST) != bool(_NUMBER.fullmatch(given.text.strip())) for name, given in pairs)

    if fitting := [form for form in command.forms if len(form) == len(call.arguments)]:
        return min(fitting, key=misfits)
    count = len(call.arguments)
    raise ReadError(f"{command.name} cannot take {count} argument{'s' * (count != 1)}", call.place, _usage(command))


def _usage(command: Command) -> str:
    return f"Write {' or '.join(command.name + '(' + ', '.join(form) + ')' for form in command.forms)}."


def _value(name: str, given: Argument, command: Command, folders: Folders) -> Any:
    if name in LEAST:
        text = make_plain(given.text).strip()
        if not _NUMBER.fullmatch(text):
            raise ReadError(f"{name} must be a number, not {text[:40]!r}", given.place, _usage(command))
        with at(given.place):
            return whole(name, int(text) if text.lstrip("+-").isdecimal() else float(text), LEAST[name])
    if name in READ or name in WRITTEN:
        path = folders.locate(given.text, given.place, to_read=name in READ)
        return path + IMAGE_ENDING if command.action == "externalize" and not os.path.splitext(path)[1] else path
    if name == "picture":
        return folders.locate(given.text, given.place) if given.text.lower().endswith(PICTURES) else None
    return make_plain(given.text).strip() if name == "node" else given.text


def _steps(source: Source, folders: Folders, within: tuple[str, ...]) -> Iterator[Step]:
    for call in parse_script(source):
        command = _command(call)
        arguments = {
            name: _value(name, given, command, folders)
            for name, given in zip(_form(command, call), call.arguments, strict=True)
        }
        if command.action == "set_folder":
            folders.change(arguments["folder"], call.place)
        elif command.action == "show_folder":
            arguments["folder"] = os.path.abspath(folders.working or "")
        yield Step(command, arguments | command.fixed, call)
        if command.action == "include":
            path = with_ending(arguments["file"])
            if os.path.realpath(path) in within or len(within) > MAX_NESTING:
                raise ReadError(f"{path} runs itself, or scripts run one another too deeply", call.place)
            with at(call.place):
                inner = read_source(path)
            yield from _steps(inner, folders, (*within, os.path.realpath(path)))


def steps_of(source: Source, home: str) -> list[Step]:
    """The steps up to any that quits. `home` is the script's folder."""
    steps: list[Step] = []
    for step in _steps(source, Folders(home), (os.path.realpath(source.name),)):
        if len(steps) == MAX_SCRIPT_COMMANDS:
            raise ReadError(f"a script can run at most {MAX_SCRIPT_COMMANDS:,} commands", step.call.place)
        steps.append(step)
        if step.command.action == "quit":
            break
    if not steps:
        raise ReadError(f"{source.name} holds no commands")
    return steps
