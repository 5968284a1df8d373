"""A PostgreSQL server of the tests' own, in a temporary folder, on loopback."""

import os
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

from tests.support import free_port, needs


class Cluster:
    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self.bin = Path(needs("PostgreSQL", debian[-1] if debian else shutil.which("initdb"))).resolve().parent
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        self.port, self.numbers = free_port(), count()

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="monitor-postgres-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run("initdb", "-D", "data", "-U", "monitor", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def run(self, program, *arguments, **options):
        command = [self.bin / program, *arguments]
        return subprocess.run(
            command, cwd=self.folder, user=self.user, check=True, capture_output=True, timeout=120, **options
        ).stdout

    def start(self, **options):
        settings = (
            f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=300 -c"
            " fsync=off"
        )
        self.run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", settings, **options)

    def stop(self):
        """Without a clean shutdown, so that the next start must recover."""
        if (self.folder / "data" / "postmaster.pid").exists():
            self.run("pg_ctl", "stop", "-D", "data", "-w", "-m", "immediate")

    def new_database(self):
        name = f"test_{next(self.numbers)}"
        self.run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "monitor", name)
        return f"postgresql://monitor@127.0.0.1:{self.port}/{name}"
