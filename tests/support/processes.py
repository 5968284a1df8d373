"""The `monitor` command as real processes."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import urllib3

from tests.support import eventually, free_port


class Processes:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.settings = {"webhook_allow_hosts": "127.0.0.1"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
            process.wait()

    @property
    def environment(self):
        return os.environ | {f"MONITOR_{name.upper()}": str(value) for name, value in self.settings.items()}

    def start(self, *words, **options):
        log = self.folder / f"process-{len(self.started)}.log"
        with log.open("wb") as output:
            command = [sys.executable, "-m", "monitor", *map(str, words)]
            process = subprocess.Popen(
                command, env=self.environment, cwd=self.folder, stdout=output, stderr=output, **options
            )
        process.output = lambda: log.read_text("utf-8")
        self.started.append(process)
        return process

    def serve(self, *words, port=None, **options):
        port = port or free_port()
        server = self.start("serve", "--port", port, *words, **options)
        server.port, server.url = port, f"http://127.0.0.1:{port}"
        server.link = lambda: eventually(lambda: re.search(r"http\S+/enter/\S+", server.output()))[0]

        def answers():
            assert server.poll() is None, server.output()
            with suppress(urllib3.exceptions.HTTPError):
                return urllib3.request("GET", f"{server.url}/healthz", retries=False, timeout=20).status == 200

        eventually(answers)
        return server
