"""`python loopback.py MODULE ARGUMENT...` runs a module that may use only the loopback address."""

import runpy
import sys

LOOPBACK = "127.0.0.1"


def guard(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else LOOPBACK
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    if host != LOOPBACK:
        refusal = f"{event} to {host!r} is outside the loopback address"
        print(refusal, file=sys.stderr)
        raise PermissionError(refusal)


if __name__ == "__main__":
    sys.addaudithook(guard)
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
