"""Hosts that are network namespaces, on a bridge. Use them inside `own_network`."""

import os
import subprocess

from support.live_rig import wait_until
from support.ros import stop


def ip(words, via=()):
    subprocess.run([*via, "ip", *words.split()], check=True)


def add_host(rig, name, address):
    """Returns the words that run a command on it."""
    holder = subprocess.Popen(["unshare", "--net", "sleep", "600"])
    rig.callback(stop, holder)
    namespace = f"/proc/{holder.pid}/ns/net"
    wait_until(lambda: os.stat(namespace).st_ino != os.stat("/proc/thread-self/ns/net").st_ino)  # noqa: PTH116
    via = ["nsenter", f"--net={namespace}"]
    ip(f"link add {name} type veth peer name eth0 netns {holder.pid}")
    ip(f"link set {name} master lab up")
    for words in ("link set lo up", f"addr add {address}/24 dev eth0", "link set eth0 up"):
        ip(words, via)
    return via


def add_bridge(address):
    # Else it borrows a port's address, and that port still delivers once it is cut off.
    ip("link add lab address 02:00:00:00:00:01 type bridge")
    ip(f"addr add {address}/24 dev lab")
    ip("link set lab up")
