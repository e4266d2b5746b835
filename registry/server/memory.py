"""The memory that each caller's open requests hold: bodies on their way in, and answers on their way out."""

from registry.responses import TooManyRequests
from registry.server.scheduler import Caller

# What a request is charged for being open, which also bounds how many connections a caller holds.
OPEN_REQUEST = 32 * 1024

_held: dict[Caller | str, int] = {}


class Reservation:
    """One request's part. Release it when the request ends."""

    __slots__ = ("_caller", "_size")

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._size = 0
        self.add(OPEN_REQUEST)

    def add(self, size: int) -> None:
        self._size += size
        for holder in (self._caller, self._caller.group):
            _held[holder] = _held.get(holder, 0) + size
            if not _held[holder]:
                del _held[holder]

    def release(self) -> None:
        self.add(-self._size)

    def require_room(self) -> None:
        allowed = self._caller.quota
        own, together = _held[self._caller] / 2**20, _held[self._caller.group] / 2**20
        # A caller who holds next to nothing is not refused for what others of its group hold.
        if own > allowed.mebibytes or (own > 1 and together > allowed.group_mebibytes):
            raise TooManyRequests
