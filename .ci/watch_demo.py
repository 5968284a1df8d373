"""Run the installed demo, sign in by its link, and watch its study lean to the null, waver, and stop for an effect."""

import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

command = [Path(sys.executable).with_name("monitor"), "serve", "--demo", "--port", "0"]
with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
    try:
        link = next(found for line in server.stdout if (found := re.search(r"(http\S+)/enter/\S+", line)))
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        live, seen, deadline = browser.open(link[0]).url, [], time.monotonic() + 120
        while "Stop: " not in (page := browser.open(live).read().decode()):
            assert time.monotonic() < deadline, "the demo never stopped"
            seen += re.findall(r"(\w+ evidence for \w+ effect)\.", page)
            time.sleep(0.3)
        assert {"moderate evidence for no effect", "anecdotal evidence for no effect"} <= set(seen), seen
        assert "Stop: strong evidence for an effect" in page
        assert "Simulated data" in page
        overview = browser.open(link[1]).read().decode()
        assert "Stop: moderate evidence for no effect" in overview
        assert "Keep collecting" in overview
        for asset in re.findall(r'(?:src|stylesheet" href)="(/[^"]+)"', page):
            assert browser.open(link[1] + asset).read()
        assert b"Plotly" in browser.open(f"{live}/report").read()
    finally:
        server.terminate()
print("The installed demo ran to its decision.")
