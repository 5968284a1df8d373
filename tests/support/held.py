"""A real server in this process, whose simulations wait until the test lets them go."""

import threading
from contextlib import contextmanager
from functools import cache

from waitress import wasyncore

from monitor.planning.simulation import Simulation
from monitor.services.reading import error_rates
from monitor.web.server import listen


class HeldSimulations:
    def __init__(self, monkeypatch):
        self.started = []
        self.go = threading.Event()
        tally = Simulation.tally

        def held(simulation, runs, seed):
            self.started.append(simulation.protocol)
            self.go.wait(120)
            return tally(simulation, min(runs, 50), seed)

        monkeypatch.setattr(Simulation, "tally", held)
        # Rates that an earlier test left in the cache would not be held, and these short runs must not stay there.
        monkeypatch.setattr(error_rates, "of", cache(error_rates.of.__wrapped__))


@contextmanager
def serving(context):
    """Yield the server's URL."""
    server = listen(context, "127.0.0.1", 0)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.effective_port}"
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(server._map))
        thread.join(30)
