"""The compose file's own commands, as plain processes. No container is built or run here."""

import re
import subprocess
import sys
from pathlib import Path, PurePosixPath

import yaml

from monitor import Client
from monitor.services.experiments import channels
from monitor.services.people import tokens
from tests.support import eventually, free_port, rows
from tests.support.lab import Lab

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text("utf-8"))["services"]


def test_it_has_no_default_secret_no_open_port_and_no_root():
    for service in SERVICES.values():
        assert service["healthcheck"]["test"]
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        assert all(":?" in value for name, value in service.get("environment", {}).items() if "PASSWORD" in name)
    assert "\nUSER monitor\n" in (ROOT / "Dockerfile").read_text("utf-8")


def test_the_documented_backup_lands_on_a_volume():
    manual = (ROOT / "docs" / "operation.md").read_text("utf-8")
    service, name = re.search(r"docker compose exec (\w+) monitor backup (\S+)", manual).groups()
    folder = re.search(r"^WORKDIR (\S+)", (ROOT / "Dockerfile").read_text("utf-8"), re.MULTILINE)[1]
    backup = PurePosixPath(folder, name)
    mounts = [volume.partition(":")[2] for volume in SERVICES[service]["volumes"]]
    assert any(backup.is_relative_to(mount) for mount in mounts)
    assert f"docker compose cp {service}:{backup} " in manual


def test_starting_after_an_upgrade_rebuilds_the_image():
    assert {service.get("pull_policy") for service in SERVICES.values() if "build" in service} == {"build"}


def test_its_commands_and_health_checks_take_a_batch_to_an_e_mail(cluster, processes, inbox):
    port, url = free_port(), cluster.new_database()

    def here(text):
        addresses = {"0.0.0.0": "127.0.0.1", "8000": str(port), "mail:1025": f"127.0.0.1:{inbox.controller.port}"}
        addresses["postgresql://monitor@db/monitor"] = url
        text = re.sub(r"\$\{\w+:-(.*)\}", r"\1", text)
        return re.sub("|".join(map(re.escape, addresses)), lambda found: addresses[found[0]], text)

    def healthy(name):
        _, program, *arguments = map(here, SERVICES[name]["healthcheck"]["test"])
        command = [sys.executable, *(["-m", "monitor"] if program == "monitor" else []), *arguments]
        return subprocess.run(command, env=processes.environment, capture_output=True).returncode == 0

    environment = SERVICES["web"]["environment"].items()
    processes.settings = {
        name.removeprefix("MONITOR_").lower(): here(value) for name, value in environment if name.startswith("MONITOR_")
    }
    processes.fresh = True
    processes.start(*map(here, SERVICES["web"]["command"]))
    eventually(lambda: healthy("web"))
    assert not healthy("worker")
    processes.start(*SERVICES["worker"]["command"])
    eventually(lambda: healthy("worker"))
    with Lab(url, **inbox.settings) as lab:
        lab.create().do(channels.add, "email", "lab@example.org")
        Client(f"http://127.0.0.1:{port}", lab.do(tokens.create, "collector")).send(rows(0, 25))
    assert (
        f"http://localhost:{port}/experiments/study"
        in eventually(lambda: inbox.messages)[0].get_body("plain").get_content()
    )
