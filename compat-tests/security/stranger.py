"""stranger.py HOST PORT [PEM]: asks a job's port for news, and to kill the job, without its key.

Prints how the port answers.
"""

import socket
import ssl
import sys

HELLO_AS_CLIENT = b"\0\0\0\2\1\0"
KILL_JOB = b"\0\0\0\0"


def ask(host: str, port: int, identity: list[str]) -> str:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    for pem in identity:
        context.load_cert_chain(pem)
    plain = socket.create_connection((host, port), timeout=60)
    try:
        channel = context.wrap_socket(plain)
    except OSError:
        return "no TLS"
    try:
        channel.sendall(HELLO_AS_CLIENT + KILL_JOB)
        return "served" if channel.recv(1) else "refused"
    except (ssl.SSLError, ConnectionError):
        return "refused"


print(ask(sys.argv[1], int(sys.argv[2]), sys.argv[3:]))
