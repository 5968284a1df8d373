"""A PostgreSQL server of the tests' own, in a temporary folder, on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tests.support import eventually, free_port, needs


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

    def new_database(self, *options):
        name = f"test_{next(self.numbers)}"
        self.run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "monitor", *options, name)
        return f"postgresql://monitor@127.0.0.1:{self.port}/{name}"

    @contextmanager
    def behind_pgbouncer(self):
        """Give a new database's URL. All clients share two connections to it, a transaction at a time."""
        program = needs("PgBouncer", shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin"))
        url = self.new_database()
        port = free_port()
        log = self.folder / f"pgbouncer-{port}.log"
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=monitor\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        with log.open("wb") as output:
            process = subprocess.Popen([program, "pgbouncer.ini"], cwd=self.folder, user=self.user, stderr=output)
        try:
            eventually(lambda: f"listening on 127.0.0.1:{port}" in log.read_text())
            yield url.replace(f":{self.port}/", f":{port}/")
        finally:
            process.kill()
            process.wait()
