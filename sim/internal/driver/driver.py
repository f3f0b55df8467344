"""Calls the user's class Contender as zksim's line protocol says. Its one argument is that class's file."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import inspect
import io
import os
import queue
import sys
import threading
import time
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
answers = open(os.dup(1), "wb")
unsent: queue.SimpleQueue[str | None] = queue.SimpleQueue()


def send(line: str) -> None:
    """Leaves the writing to another thread. A thread that logs holds a lock which all clients share, and must not block there."""
    unsent.put(line.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "") + "\n")
    while unsent.qsize() > 10_000:
        time.sleep(0.01)


def write_unsent() -> None:
    for line in iter(unsent.get, None):
        answers.write(line.encode(errors="replace"))
        if unsent.empty():
            answers.flush()
    answers.flush()


def is_pythons_own(file: str) -> bool:
    return file.startswith("<") or file.startswith(os.path.dirname(os.__file__) + os.sep) and "-packages" not in file


def describe_stack(innermost_first: Iterable[tuple[FrameType, int]]) -> str:
    return "".join(
        f"\n{os.path.basename(frame.f_code.co_filename)}:{line} {frame.f_globals.get('__name__')}"
        for frame, line in innermost_first
        if not is_pythons_own(frame.f_code.co_filename)
    )


def describe(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}".rstrip(": ").replace("\n", " ")
    return text + describe_stack(reversed(list(traceback.walk_tb(error.__traceback__))))


def where(thread: threading.Thread) -> str:
    frame = sys._current_frames().get(thread.ident or 0)
    return describe_stack(traceback.walk_stack(frame)) if frame else ""


def tell(kind: str, text: str) -> None:
    send(f"{kind} {getattr(threading.current_thread(), 'zksim_client', '-')} {text}")


class Output(io.BytesIO):
    """Passes on each line that is printed, with the client and the stack that printed it."""

    unfinished = threading.local()

    def write(self, data: Any) -> int:
        *lines, rest = (getattr(self.unfinished, "line", b"") + bytes(data)).split(b"\n")
        self.unfinished.line = rest[:1000]
        for line in lines:
            stack = describe_stack(traceback.walk_stack(inspect.currentframe()))
            tell("log", line[:1000].decode(errors="replace") + stack)
        return len(data)

    def fileno(self) -> int:
        return 2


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
        send(f"0 error it ends the program with {describe(error)}")
    except BaseException as error:
        send(f"{tag} error {describe(error)}")


class Client:
    """One object of the user's. All but close() is called on one thread, since a lock may belong to a thread."""

    def __init__(self, name: str, contender: Callable[[str, float, str], Any]) -> None:
        self.name, self.contender = name, contender
        self.object: Any = None
        self.closed = False
        self.calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.thread = self.spawn(self.work)

    def spawn(self, job: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=job, daemon=True)
        vars(thread)["zksim_client"] = self.name
        thread.start()
        return thread

    def work(self) -> None:
        words: list[str]
        for words in iter(self.calls.get, None):
            self.obey(words)

    def obey(self, words: list[str]) -> None:
        answer(words[0], lambda: self.call(words[1], words[3:]))

    def call(self, verb: str, arguments: list[str]) -> str:
        if verb == "new":
            self.object = self.contender(arguments[0], int(arguments[1]) / 1000, arguments[2])
            if self.closed:
                self.object.close()
        elif self.object is not None:
            # An attribute often hides a method, as self.lock = client.Lock(...) does.
            name, values = METHODS[verb], [int(millis) / 1000 for millis in arguments]
            method = inspect.getattr_static(type(self.object), name)
            method = method.__get__(self.object) if inspect.isfunction(method) else getattr(self.object, name)
            result = method(*values) if callable(method) else method
            if verb == "token":
                return str(int(result))
            if verb in ("held", "leader", "trylock") or result is False:
                return "true" if result else "false"
        return ""


class Unfit(Exception):
    """The class is not as the protocol needs it."""


def check_call(function: Any, name: str, *parameters: str) -> None:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*parameters)
    except TypeError:
        raise Unfit(f"expected {name}({', '.join(parameters)}), and found {name}{inspect.signature(function)}") from None


def load(path: str) -> Any:
    """Imports the file as the module that its name suggests, so that its siblings and pickle find the same one."""
    sys.argv, sys.path[0] = [path], os.path.dirname(os.path.abspath(path))
    name = os.path.splitext(os.path.basename(path))[0]
    name = "contender" if name in sys.modules or "." in name else name
    loader = importlib.machinery.SourceFileLoader(name, os.path.abspath(path))
    spec = importlib.util.spec_from_file_location(name, loader.path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    contender: Any = getattr(module, "Contender", None)
    if not isinstance(contender, type):
        raise Unfit("it has no class called Contender")
    check_call(contender, "Contender", "connect", "session_seconds", "name")
    for verb, name in METHODS.items():
        method = inspect.getattr_static(contender, name, None)
        if inspect.isfunction(method):
            inner = inspect.unwrap(method)
            if inspect.iscoroutinefunction(method) or inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
                raise Unfit(f"{name} is async or a generator, and has to be a method that blocks")
            check_call(method, name, "self", *(["seconds"] if verb == "trylock" else []))
        elif hasattr(contender, name) and verb not in ("held", "token", "leader") and not callable(getattr(contender, name)):
            raise Unfit(f"{name} has to be a method")
    return contender


def main() -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = io.TextIOWrapper(Output(), "utf-8", "backslashreplace", write_through=True)
    threading.excepthook = lambda hook: tell("thrown", describe(hook.exc_value or RuntimeError()))
    inherit_clients()
    sys.setswitchinterval(0.02)  # every thread that waits for the interpreter wakes this often, and there may be hundreds
    loading = threading.Timer(20, lambda: send("0 error it is still being imported after 20s" + where(threading.main_thread())))
    loading.start()
    try:
        contender = load(sys.argv[1])
    except BaseException as error:
        send(f"0 error {error if isinstance(error, Unfit) else describe(error)}")
        return
    loading.cancel()
    send("zksim 1 where " + " ".join(verb for verb, name in METHODS.items() if hasattr(contender, name)))
    clients: dict[str, Client] = {}
    for line in commands:
        tag, verb, *rest = words = line.split()
        if verb == "ping":
            send(f"{tag} ok")
        elif verb == "where":
            send(f"{tag} ok {where(clients[rest[0]].thread)}")
        elif verb == "close":  # a call that is under way may never return, so close() does not wait for it
            client = clients.pop(rest[0])
            client.closed = True
            client.calls.put(None)
            client.spawn(partial(client.obey, words))
        else:
            if verb == "new":
                clients[rest[0]] = Client(rest[0], contender)
            clients[rest[0]].calls.put(words)


writer = threading.Thread(target=write_unsent)
writer.start()
try:
    main()
except BaseException as failure:
    send(f"0 error {describe(failure)}")
finally:
    unsent.put(None)
    writer.join(1)
    os._exit(0)  # the user's threads must not keep it alive
