"""Runs kazoo's locks on command. program.go describes the protocol."""

import os
import sys
import threading
import time

from kazoo.client import KazooClient, KazooState
from kazoo.exceptions import CancelledError, LockTimeout

clients, sessions_lost, locks = {}, {}, {}
output = threading.Lock()


def open_client(name, servers, session_millis, _retries, _track):
    def count_losses(state):
        if state == KazooState.LOST:
            sessions_lost[name] += 1

    sessions_lost[name] = 0
    clients[name] = KazooClient(servers, timeout=int(session_millis) / 1000)
    clients[name].add_listener(count_losses)
    clients[name].start(timeout=60)


def close_client(name):
    client = clients.pop(name)
    client.stop()
    client.close()


def session(name):
    session_id, _password = clients[name].client_id or (0, None)
    return session_id


def new_lock(name, client_name, kind, path, *options):
    client = clients[client_name]
    locks[name] = {
        "mutex": lambda: client.Lock(path, extra_lock_patterns=options),
        "read": lambda: client.ReadLock(path),
        "write": lambda: client.WriteLock(path),
        "semaphore": lambda: client.Semaphore(path, max_leases=int(options[0])),
    }[kind]()


def acquire(name, limit_millis):
    seconds = int(limit_millis) / 1000
    if not locks[name].acquire(timeout=None if seconds < 0 else seconds):
        raise LockTimeout()


def release(name):
    if not locks[name].release():
        raise RuntimeError("the lock is not held")


def outrun_watcher(name, path):
    read, outrun = threading.Event(), threading.Event()
    clients[name].exists(path, watch=lambda _event: read.wait(10) and outrun.set())
    clients[name].create(path, ephemeral=True)
    clients[name].get(path)
    read.set()
    if not outrun.wait(10):
        raise LockTimeout()


def keep_calling(name, period_millis, length_millis):
    end = time.monotonic() + int(length_millis) / 1000
    while time.monotonic() < end:
        clients[name].exists_async("/")
        time.sleep(int(period_millis) / 1000)


VERBS = {
    "open": open_client,
    "close": close_client,
    "session": session,
    "sessions-lost": sessions_lost.get,
    "lock": new_lock,
    "acquire": acquire,
    "cancel": lambda name: locks[name].cancel(),
    "release": release,
    "outrun-watcher": outrun_watcher,
    "keep-calling": keep_calling,
}


def answer(tag, verb, *args):
    try:
        outcome = f"ok\t{VERBS[verb](*args) or 0}"
    except LockTimeout:
        outcome = "timeout\t"
    except CancelledError:
        outcome = "cancelled\t"
    except Exception as error:
        outcome = f"error\t{error!r}"
    with output:
        print(f"{tag}\t{outcome}", flush=True)


for line in sys.stdin:
    threading.Thread(target=answer, args=line.rstrip("\n").split("\t")).start()
os._exit(0)  # without waiting for threads that are blocked on a lock
