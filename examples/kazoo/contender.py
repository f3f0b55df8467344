from kazoo.client import KazooClient


class Contender:
    def __init__(self, connect: str, session_seconds: float, name: str) -> None:
        self.client = KazooClient(hosts=connect, timeout=session_seconds)
        self.client.start()
        self.mutex = self.client.Lock("/locks", name)

    def lock(self) -> None:
        self.mutex.acquire()

    def unlock(self) -> None:
        self.mutex.release()

    def close(self) -> None:
        self.client.stop()
        self.client.close()
