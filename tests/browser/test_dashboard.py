import csv
import math

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from monitor import Client
from monitor.services.people import tokens
from monitor.services.record import bundles
from tests.support import protocol, rows
from tests.support.site import PASSWORD

expect.set_options(timeout=45_000)
LAST_N = (
    "() => document.querySelector('[data-figure=trajectory-1] .plot').data?.find(t => t.name == 'Bayes"
    " factor').x.at(-1)"
)


def assert_accessible(page):
    found = Axe().run(page).response["violations"]
    assert not [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")], (
        page.url
    )


def wait_for_last_point(page, n):
    for _ in range(450):  # the page's own policy forbids the eval that wait_for_function needs
        if page.evaluate(LAST_N) == n:
            return
        page.wait_for_timeout(100)
    pytest.fail(f"the plot never reached n = {n}")


def test_the_plot_grows_and_the_stop_appears_without_a_reload(quick_lab, server, new_page):
    client = Client(server.url, quick_lab.create().do(tokens.create, "collector"))
    page = new_page(timezone_id="Asia/Tokyo")
    page.goto(f"{server.link()}?next=/experiments/study")
    expect(page.locator("#answer h2")).to_have_text("Waiting for data")
    page.evaluate("window.neverReloaded = true")

    client.send(rows(0, 12))
    wait_for_last_point(page, 12)
    expect(page.locator("#answer h2")).to_have_text("Keep collecting")
    expect(page.get_by_text("Forecast, not a result")).to_be_visible()
    client.send(rows(12, 25))
    wait_for_last_point(page, 25)
    expect(page.locator("#answer h2")).to_have_text("Stop: extreme evidence for an effect")
    expect(page.locator(".legendtext", has_text="Stop (n = 25)")).to_be_visible()
    assert page.evaluate("window.neverReloaded")
    assert "GMT+0900" in page.locator("time").first.get_attribute("title")

    saved = {}
    for kind in ("svg", "png", "csv"):
        with page.expect_download() as download:
            page.locator(f"[data-figure=trajectory-1] [data-save={kind}]").click()
        saved[kind] = download.value.path().read_bytes()
    assert (saved["svg"][:4], saved["png"][1:4]) == (b"<svg", b"PNG")
    last = list(csv.DictReader(saved["csv"].decode("utf-8-sig").splitlines()))[-1]
    assert (last["n"], float(last["log_bf10"])) == ("25", quick_lab.result()["log_bf10"])


def trial_file(folder, person, slip=0):
    lines = ["participant,congruent,key_resp.rt,key_resp.corr,date", f"s{person},,,,2027-01-04"]
    for trial in range(20):
        rt = 0.6 + 0.06 * (trial % 2 == 0) + 0.05 * math.sin(person * person + trial * trial) + slip * (trial == 3)
        lines.append(f"s{person},{trial % 2},{rt:.4f},1,2027-01-04")
    (path := folder / f"s{person}.csv").write_text("\n".join(lines) + "\n", "utf-8-sig")
    return path


def add_files(page, paths, words):
    page.locator("input[name=files]").set_input_files(paths)
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#add .outcome")).to_contain_text(words)


def test_a_whole_study_with_no_terminal(server, new_page, tmp_path):
    owner = new_page()
    owner.goto(server.link())
    owner.get_by_role("link", name="New experiment").first.click()
    owner.get_by_label("Short name").fill("stroop")
    owner.locator("input[name=files]").set_input_files(trial_file(tmp_path, 0))
    expect(owner.get_by_label("Column that identifies a participant")).to_have_value("participant")
    owner.get_by_label("Rows that make a participant complete").fill("21")

    for i, (name, congruent) in enumerate({"slow": "0", "fast": "1"}.items()):
        owner.get_by_role("button", name="Add a measure, from trials").click()
        owner.locator(f"[name='data.measures.{i}.sources']").fill("key_resp.rt")
        owner.locator(f"[name='data.measures.{i}.name']").fill(name)
        owner.get_by_role("button", name="Use only some trials").nth(i).click()
        owner.locator(f"[name='data.measures.{i}.where.0.column']").fill("congruent")
        owner.locator(f"[name='data.measures.{i}.where.0.value']").fill(congruent)
    owner.get_by_label("What do you want to test?").select_option("paired")
    owner.get_by_label("Outcome", exact=True).fill("slow")
    owner.get_by_label("Minus").fill("fast")
    owner.get_by_label("Stop for an effect when").fill("10")
    owner.get_by_label("Last look, at a total n").fill("60")
    owner.get_by_label("Smallest effect that matters").fill("0.5")
    expect(owner.locator("#preview")).to_contain_text("a true effect of 0.5")
    expect(owner.locator("#preview .plot svg").first).to_be_visible()
    assert_accessible(owner)
    owner.get_by_role("button", name="Create the experiment").click()

    owner.get_by_role("link", name="Manage").click()
    owner.get_by_label("E-mail address").fill("assistant@example.org")
    owner.get_by_role("button", name="Make an invitation").click()
    collector = new_page(viewport={"width": 375, "height": 700})
    collector.goto(owner.locator(".secret").inner_text())
    collector.get_by_label("New password").fill(PASSWORD)
    assert_accessible(collector)
    collector.keyboard.press("Enter")
    collector.get_by_role("link", name="stroop").click()
    collector.get_by_role("link", name="Data", exact=True).click()
    for people, standing in ((range(12), "Keep collecting"), (range(12, 22), "Stop collecting")):
        add_files(collector, [trial_file(tmp_path, person) for person in people], f"By id: {len(people)} new")
        collector.get_by_role("button", name="Confirm and add").click()
        expect(collector.locator("#standing")).to_contain_text(standing)
    assert "BF" not in collector.content()

    owner.get_by_role("link", name="Data", exact=True).click()
    add_files(owner, [trial_file(tmp_path, 3, slip=0.1)], "would change values")
    old, new = owner.locator("#add tbody td").all_inner_texts()[1:3]
    assert float(new) - float(old) == pytest.approx(0.1)
    assert_accessible(owner)
    owner.get_by_label("Reason for the correction").fill("The clock was off for one trial")
    owner.get_by_role("button", name="Add as a correction").click()
    expect(owner.locator("#add .outcome")).to_contain_text("21 corrected")

    owner.get_by_role("link", name="Audit trail").click()
    owner.get_by_role("button", name="Verify and recompute").click()
    expect(owner.get_by_text("Verified:")).to_be_visible()
    owner.get_by_role("link", name="Evidence", exact=True).click()
    expect(owner.locator("#answer h2")).to_have_text("Stop: extreme evidence for an effect")
    expect(owner.locator(".legendtext", has_text="Correction")).to_be_visible()
    for words, name in (("Download the report", "report.html"), ("Download the bundle", "bundle.zip")):
        with owner.expect_download() as download:
            owner.get_by_role("link", name=words).click()
        download.value.save_as(tmp_path / name)
    assert bundles.verify(tmp_path / "bundle.zip")[1].recomputed == 3
    owner.goto((tmp_path / "report.html").as_uri())
    expect(owner.locator(".js-plotly-plot")).to_have_count(4)
    expect(owner.get_by_text("The clock was off for one trial")).to_be_visible()
    assert_accessible(owner)


@pytest.mark.parametrize("width", [1280, 360])
def test_every_page_is_accessible_and_fits_its_screen(quick_lab, server, new_page, width):
    quick_lab.create(protocol(stopping={"max_n": 60})).send(rows(0, 15))
    quick_lab.work()
    page = new_page(viewport={"width": width, "height": 800})
    page.goto(server.link())
    tabs = (f"/experiments/study{tab}" for tab in ("", "/data", "/protocol", "/manage", "/audit", "/audit/2"))
    for path in (
        "/",
        "/sign-in",
        "/new",
        "/calculator?summary=t&t=2&n1=30",
        "/combine?summary=t&studies=2+30%0A1+40",
        *tabs,
    ):
        page.goto(path)
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path


def test_pasting_and_typing_data(quick_lab, server, new_page):
    quick_lab.create()
    page = new_page()
    page.goto(f"{server.link()}?next=/experiments/study/data")
    page.get_by_label("Paste from a spreadsheet").check()
    page.get_by_label("Rows, with their header").fill("id\tx\na\t1,5\nb\ttall")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#add .outcome")).to_contain_text("'tall' is not a number")
    expect(page.get_by_label("Rows, with their header")).to_have_value("id\tx\na\t1,5\nb\ttall")
    page.get_by_label("Type one observation").check()
    page.locator("[name='cell.id']").fill("c")
    page.locator("[name='cell.x']").fill("2,5")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Confirm and add").click()
    expect(page.locator("#observations tbody")).to_contain_text("2.5")
    assert quick_lab.values() == {"c": {"x": 2.5}}
