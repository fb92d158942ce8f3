"""What passes between a process and its compile process: pickles, each after its length."""

import pickle
import socket
from typing import Any

_LENGTH_BYTES = 8


def send(channel: socket.socket, message: object) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    channel.sendall(len(data).to_bytes(_LENGTH_BYTES) + data)


def receive(channel: socket.socket) -> Any:
    return pickle.loads(_read(channel, int.from_bytes(_read(channel, _LENGTH_BYTES))))


def _read(channel: socket.socket, length: int) -> bytearray:
    data = bytearray(length)
    rest = memoryview(data)
    while rest:
        count = channel.recv_into(rest)
        if count == 0:
            raise ConnectionResetError
        rest = rest[count:]
    return data
