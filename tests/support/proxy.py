"""A web proxy on loopback. Whatever host it is asked for, it passes the bytes to one port of this machine."""

import select
import socket
import threading
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Proxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.onward_port = port
        self.requests = []
        self.address = f"127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(BaseRequestHandler):
    def handle(self):
        client = self.request
        start = client.recv(65536)
        self.server.requests.append(start.decode("latin-1"))
        with socket.create_connection(("127.0.0.1", self.server.onward_port)) as server:
            if start.startswith(b"CONNECT "):
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                server.sendall(start)
            while ready := select.select([client, server], [], [], 30)[0]:
                data = ready[0].recv(65536)
                if not data:
                    return
                (server if ready[0] is client else client).sendall(data)
