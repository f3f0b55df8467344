"""A queue lock that passes.

Whenever a call's outcome is in doubt it gives up its whole session,
so no node of its own can be left behind, or be taken for one of another session.
"""

import threading
import uuid

from kazoo.client import KazooClient
from kazoo.exceptions import KazooException, NoNodeError
from kazoo.handlers.threading import KazooTimeoutError


class Session:
    """A session that is trusted until its first disconnection."""

    def __init__(self, connect: str, seconds: float) -> None:
        self.in_doubt = False
        self.changed = threading.Event()
        self.client = KazooClient(hosts=connect, timeout=seconds)
        self.client.add_listener(self.on_state)
        self.connected = self.client.start_async()

    def on_state(self, state: str) -> None:
        self.in_doubt |= state != "CONNECTED"
        self.changed.set()

    def close(self) -> None:
        self.in_doubt = True
        self.changed.set()
        self.client.stop()
        self.client.close()


class Contender:
    def __init__(self, connect: str, session_seconds: float, name: str) -> None:
        self.connect, self.seconds = connect, session_seconds
        self.session = Session(connect, session_seconds)
        self.closed = False
        self.node, self.czxid = "", 0

    def lock(self) -> None:
        while not self.closed:
            try:
                if self.session.connected.wait(self.seconds) and self.queue(self.session):
                    return
            except (KazooException, KazooTimeoutError):
                pass
            self.start_afresh()

    def queue(self, session: Session) -> bool:
        client = session.client
        self.node, stat = client.create_async(
            f"/locks/{uuid.uuid4().hex}_", ephemeral=True, sequence=True, makepath=True, include_data=True
        ).get(timeout=self.seconds)
        self.czxid = stat.czxid
        while not session.in_doubt:
            session.changed.clear()
            names = client.get_children_async("/locks").get(timeout=self.seconds)
            queue = ["/locks/" + name for name in sorted(names, key=lambda name: name[-10:])]
            if self.node not in queue:
                return False
            if queue[0] == self.node:
                return not session.in_doubt
            try:
                ahead = queue[queue.index(self.node) - 1]
                client.get_async(ahead, watch=lambda _: session.changed.set()).get(timeout=self.seconds)
            except NoNodeError:
                continue
            if not session.in_doubt:
                session.changed.wait()
        return False

    def unlock(self) -> None:
        try:
            if not self.session.in_doubt:
                self.session.client.delete_async(self.node).get(timeout=self.seconds)
                return
        except (KazooException, KazooTimeoutError):
            pass
        self.start_afresh()

    def held(self) -> bool:
        return not self.session.in_doubt

    def token(self) -> int:
        return self.czxid

    def start_afresh(self) -> None:
        self.session.close()
        if not self.closed:
            self.session = Session(self.connect, self.seconds)

    def close(self) -> None:
        self.closed = True
        self.session.close()
