"""Calls the user's class Contender as zksim's line protocol says. Its one argument is that class's file."""

from __future__ import annotations

import inspect
import io
import os
import queue
import runpy
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from functools import partial
from types import FrameType
from typing import Any

METHODS = {
    "lock": "lock",
    "unlock": "unlock",
    "close": "close",
    "start": "start",
    "held": "held",
    "token": "token",
    "trylock": "try_lock",
    "leader": "is_leader",
}

# The protocol keeps the standard streams to itself, out of reach of the user's code and its children.
commands = open(os.dup(0), encoding="utf-8")
answers = open(os.dup(1), "wb", buffering=0)
sending = threading.Lock()


def send(line: str) -> None:
    line = line.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "")
    with sending:
        answers.write(line.encode(errors="replace") + b"\n")


def describe_stack(innermost_first: Iterable[tuple[FrameType, int]]) -> str:
    return "".join(
        f"\n{os.path.basename(frame.f_code.co_filename)}:{line} {frame.f_globals.get('__name__')}"
        for frame, line in innermost_first
    )


def describe(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}".rstrip(": ").replace("\n", " ")
    return text + describe_stack(reversed(list(traceback.walk_tb(error.__traceback__))))


def log(text: str) -> None:
    send(f"log {getattr(threading.current_thread(), 'zksim_client', '-')} {text}")


class Output(io.TextIOBase):
    """Passes on each line that is printed, with the client and the stack that printed it."""

    def __init__(self) -> None:
        self.unfinished = threading.local()

    def write(self, text: str) -> int:
        *lines, self.unfinished.line = (getattr(self.unfinished, "line", "") + text).split("\n")
        for line in lines:
            log(line + describe_stack(traceback.walk_stack(inspect.currentframe())))
        return len(text)


def inherit_clients() -> None:
    """Makes each new thread work for the client of the thread that starts it."""
    start = threading.Thread.start

    def inheriting(thread: threading.Thread) -> None:
        vars(thread).setdefault("zksim_client", getattr(threading.current_thread(), "zksim_client", "-"))
        start(thread)

    setattr(threading.Thread, "start", inheriting)


def answer(tag: str, call: Callable[[], str]) -> None:
    try:
        send(f"{tag} ok {call()}")
    except SystemExit as error:
        send(f"0 error the class ends the program: {describe(error)}")
    except BaseException as error:
        send(f"{tag} error {describe(error)}")


class Client:
    """One object of the user's. All but close() is called on one thread, since a lock may belong to a thread."""

    def __init__(self, name: str, contender: Callable[[str, float, str], object]) -> None:
        self.name, self.contender = name, contender
        self.object: Any = None
        self.closed = False
        self.calls: queue.SimpleQueue[list[str] | None] = queue.SimpleQueue()
        self.thread = self.spawn(self.work)

    def spawn(self, job: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=job, daemon=True)
        vars(thread)["zksim_client"] = self.name
        thread.start()
        return thread

    def work(self) -> None:
        while words := self.calls.get():
            self.obey(words)

    def obey(self, words: list[str]) -> None:
        answer(words[0], lambda: self.call(words[1], words[3:]))

    def call(self, verb: str, arguments: list[str]) -> str:
        if verb == "new":
            self.object = self.contender(arguments[0], int(arguments[1]) / 1000, arguments[2])
            if self.closed:
                self.object.close()
        elif self.object is not None:
            method = getattr(self.object, METHODS[verb])
            result = method(*(int(millis) / 1000 for millis in arguments)) if callable(method) else method
            if verb == "token":
                return str(int(result))
            if verb in ("held", "leader", "trylock"):
                return "true" if result else "false"
        return ""


def load(path: str) -> Any:
    sys.path[0] = os.path.dirname(os.path.abspath(path))
    contender = runpy.run_path(path, run_name="contender").get("Contender")
    if contender is None:
        raise LookupError("it has no class called Contender")
    for name in METHODS.values():
        if inspect.iscoroutinefunction(getattr(contender, name, None)):
            raise TypeError(f"{name} is async, and has to be a method that blocks")
    return contender


def main() -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    setattr(sys, "stdout", Output())
    setattr(sys, "stderr", sys.stdout)
    threading.excepthook = lambda hook: log("uncaught " + describe(hook.exc_value or RuntimeError()))
    inherit_clients()
    try:
        contender = load(sys.argv[1])
    except BaseException as error:
        send(f"0 error {describe(error)}")
        return
    send("zksim 1 where " + " ".join(verb for verb, name in METHODS.items() if hasattr(contender, name)))
    clients: dict[str, Client] = {}
    for line in commands:
        tag, verb, *rest = words = line.split()
        if verb == "ping":
            send(f"{tag} ok")
        elif verb == "where":
            frame = sys._current_frames().get(clients[rest[0]].thread.ident or 0)
            send(f"{tag} ok {describe_stack(traceback.walk_stack(frame)) if frame else ''}")
        elif verb == "close":  # a call that is under way may never return, so close() does not wait for it
            client = clients.pop(rest[0])
            client.closed = True
            client.calls.put(None)
            client.spawn(partial(client.obey, words))
        else:
            if verb == "new":
                clients[rest[0]] = Client(rest[0], contender)
            clients[rest[0]].calls.put(words)


try:
    main()
finally:
    os._exit(0)  # the user's threads must not keep it alive
