"""The link's UDP socket, and the meeting that comes before a linked run."""

import socket
import sys
import time
from contextlib import closing, suppress

from freemovr.errors import SetupError
from freemovr.plan import Link, Plan
from freemovr_experiment.link.datagram import HEARTBEAT_S, Datagram, read_datagram, terms_of

_MAX_BYTES = 65535


class LinkSocket:
    """Listens at this rig's address alone, and hears only the other rigs' addresses."""

    def __init__(self, link: Link) -> None:
        self._addresses = {name: link.address_of(name) for name in link.others}
        self._names = {address: name for name, address in self._addresses.items()}
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.settimeout(HEARTBEAT_S)
        try:
            self._socket.bind(link.address_of(link.name))
        except OSError as error:
            self.close()
            raise SetupError(
                f"Rig {link.name} cannot listen at {link.rigs[link.name]} ({error.strerror}). "
                "Check --as, and that --link gives it an address of this computer and a free port."
            ) from None

    def send(self, name: str, data: bytes) -> None:
        with suppress(OSError):  # a cut, which the silence that follows reports
            self._socket.sendto(data, self._addresses[name])

    def receive(self) -> tuple[str, bytes] | None:
        """Waits for a heartbeat at most."""
        with suppress(TimeoutError):
            data, address = self._socket.recvfrom(_MAX_BYTES)
            if address in self._names:
                return self._names[address], data
        return None

    def close(self) -> None:
        self._socket.close()


def meet(plan: Plan, *, seed_chosen: bool) -> Plan:
    """Waits for the other rigs, and returns the plan with the leader's seed, unless it has one."""
    link = plan.link
    assert link
    terms, seed = terms_of(plan), plan.seed if seed_chosen or link.name == link.leader else None
    awaited, greeted_s = set(link.others), -HEARTBEAT_S

    def greet() -> None:
        for name in link.others:
            port.send(name, Datagram(terms=terms, seed=seed).model_dump_json().encode())

    with closing(LinkSocket(link)) as port:
        where = ", ".join(f"{name} at {link.rigs[name]}" for name in link.others)
        print(f"Waiting for the linked rigs: {where}.", file=sys.stderr, flush=True)
        try:
            while awaited:
                if time.monotonic() - greeted_s >= HEARTBEAT_S:
                    greeted_s = time.monotonic()
                    greet()
                if received := port.receive():
                    name, data = received
                    theirs = read_datagram(data, name, terms, seed)
                    seed = theirs.seed if name == link.leader else seed
                    awaited.discard(name)
        finally:
            greet()  # so that a rig that is refused learns why
    return plan.changed(seed=seed)
