"""One end of a link between two guests: cable.py DEVICE ADDRESS PEER. Packets cross stdin and stdout.

Lab VMs share no network, and WebRTC needs UDP. So the controller joins two of these over SSH.
"""

import fcntl
import os
import struct
import subprocess
import sys
import threading

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
LENGTH = struct.Struct("!H")


def main(name, address, peer):
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
    subprocess.run(["ip", "address", "add", address, "peer", peer, "dev", name], check=True)
    subprocess.run(["ip", "link", "set", name, "up"], check=True)
    threading.Thread(target=send, args=[device], daemon=True).start()
    while header := sys.stdin.buffer.read(LENGTH.size):
        os.write(device, sys.stdin.buffer.read(*LENGTH.unpack(header)))


def send(device):
    while packet := os.read(device, 65535):
        os.write(1, LENGTH.pack(len(packet)) + packet)


if __name__ == "__main__":
    main(*sys.argv[1:])
