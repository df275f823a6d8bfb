"""Two network namespaces joined by a cable that can be slow, or be cut. It needs root and `ip`."""

import contextlib
import fcntl
import heapq
import itertools
import math
import os
import select
import shutil
import struct
import subprocess
import threading
import time
import uuid

SERVER_HOST, CLIENT_HOST = "192.0.2.1", "192.0.2.2"
_TUNSETIFF, _PLAIN_TUN = 0x400454CA, 0x1001


def is_available():
    return bool(shutil.which("ip")) and os.geteuid() == 0 and os.access("/dev/net/tun", os.W_OK)


class Network:
    """`server` and `client` are prefixes that run a command on that side."""

    def __init__(self, delay=0.0, bits_a_second=math.inf):
        self.bits_a_second, self.bytes_carried = bits_a_second, 0
        self.delay, self.is_cut, self._is_open = delay, False, True

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.server, first = _host(stack, SERVER_HOST)
            self.client, second = _host(stack, CLIENT_HOST)
            cable = threading.Thread(target=self._carry, args=[{first: second, second: first}])
            cable.start()
            stack.callback(cable.join)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._is_open = False
        self._stack.close()

    def _carry(self, other_end):
        under_way, order = [], itertools.count()
        free_at = dict.fromkeys(other_end, 0.0)
        while self._is_open:
            wait = max(under_way[0][0] - time.monotonic(), 0) if under_way else 0.1
            for end in select.select(list(other_end), [], [], wait)[0]:
                packet = os.read(end, 2**16)
                self.bytes_carried += len(packet)
                sending = 8 * len(packet) / self.bits_a_second
                free_at[end] = max(free_at[end], time.monotonic()) + sending
                arrival = free_at[end] + self.delay
                heapq.heappush(under_way, (arrival, next(order), other_end[end], packet))
            while under_way and under_way[0][0] <= time.monotonic():
                *_, end, packet = heapq.heappop(under_way)
                if not self.is_cut:
                    os.write(end, packet)


def _host(stack, address):
    name = f"wb{uuid.uuid4().hex[:10]}"
    _ip("netns", "add", name)
    stack.callback(_ip, "netns", "delete", name)
    device = os.open("/dev/net/tun", os.O_RDWR)
    stack.callback(os.close, device)
    fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", name.encode(), _PLAIN_TUN))
    _ip("link", "set", name, "netns", name)
    _ip("-n", name, "address", "add", f"{address}/24", "dev", name)
    _ip("-n", name, "link", "set", name, "mtu", "9000", "up")
    _ip("-n", name, "link", "set", "lo", "up")
    return ["ip", "netns", "exec", name], device


def _ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)
