"""The `monitor` command as real processes."""

import multiprocessing
import os
import re
import subprocess
import sys
from contextlib import suppress

import urllib3

from monitor.cli import main
from tests.support import eventually, free_port

_CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()
_PRELOADED = ["monitor.web.server", "monitor.scheduler", "scipy.special", "psycopg", "pytest", __name__]


def _run_command(words, environment, folder, log):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    with log.open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.argv = ["monitor", *words]
    main()


class Forked:
    """A command that is spared the second that its imports take. It is controlled as a `Popen` is."""

    def __init__(self, words, environment, folder, log):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOADED)
        self._process = context.Process(target=_run_command, args=(words, environment, folder, log))
        self._process.start()
        self.kill = self._process.kill
        self.terminate = self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, "it never ended"
        return self.poll()


class Processes:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.settings = {"webhook_allow_hosts": "127.0.0.1"}
        self.fresh = not _CAN_FORK
        """Set this to give each command a new interpreter, where its imports or its way of ending are under test."""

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
        log.touch()
        words = [str(word) for word in words]
        if self.fresh or options:
            with log.open("wb") as output:
                command = [sys.executable, "-m", "monitor", *words]
                process = subprocess.Popen(
                    command, env=self.environment, cwd=self.folder, stdout=output, stderr=output, **options
                )
        else:
            process = Forked(words, self.environment, self.folder, log)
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
