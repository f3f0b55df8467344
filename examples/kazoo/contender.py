from kazoo.client import KazooClient
from kazoo.exceptions import LockTimeout


class Contender:
    def __init__(self, connect: str, session_seconds: float, name: str) -> None:
        self.client = KazooClient(hosts=connect, timeout=session_seconds)
        self.client.start()
        self.mutex = self.client.Lock("/locks", name)

    def lock(self) -> None:
        self.mutex.acquire()

    def try_lock(self, seconds: float) -> bool:
        try:
            return bool(self.mutex.acquire(timeout=seconds))
        except LockTimeout:
            return False

    def unlock(self) -> None:
        self.mutex.release()

    def close(self) -> None:
        self.client.stop()
        self.client.close()
