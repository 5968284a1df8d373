"""A page that is left open follows who its reader is."""

import pytest
from playwright.sync_api import expect

from monitor.services.experiments import lifecycle
from monitor.services.people import members
from tests.support import protocol, rows
from tests.support.site import PASSWORD, Site

expect.set_options(timeout=45_000)
ANNA = "anna@example.org"
EVIDENCE = "extreme evidence for an effect"


def sign_in(page):
    page.goto("/sign-in")
    page.get_by_label("E-mail address").fill(ANNA)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()


@pytest.fixture
def annas_page(quick_lab, new_page):
    def open_as(role, path="", given=None):
        Site(quick_lab.create(given)).member(role, ANNA)
        quick_lab.send(rows(0, 25))
        quick_lab.work()
        page = new_page(refusals=(401, 403, 404))
        sign_in(page)
        page.goto(f"/experiments/study{path}")
        return page

    return open_as


def test_the_evidence_leaves_on_demotion_and_comes_back_on_promotion(quick_lab, annas_page):
    page = annas_page("analyst")
    expect(page.locator("#forecast .plot").first).to_be_visible()
    quick_lab.do(members.set_role, ANNA, "collector")
    expect(page.get_by_role("link", name="Status")).to_be_visible()
    expect(page.locator(".plot")).to_have_count(0)
    expect(page.get_by_role("link", name="Protocol")).to_have_count(0)
    assert EVIDENCE not in page.content()

    quick_lab.do(members.set_role, ANNA, "owner")
    expect(page.get_by_role("link", name="Manage")).to_be_visible()
    expect(page.locator("[data-figure=trajectory-1] .plot svg").first).to_be_visible()


def test_unblinding_draws_the_plots(quick_lab, annas_page):
    page = annas_page("analyst", given=protocol(top={"blind": True}))
    quick_lab.do(lifecycle.unblind, "Collection has ended")
    expect(page.locator("[data-figure=trajectory-1] .plot svg").first).to_be_visible()


@pytest.mark.parametrize("path", ["", "/audit/5"])
def test_a_removed_members_page_is_taken_away(quick_lab, annas_page, path):
    page = annas_page("analyst", path)
    expect(page.locator("main")).to_contain_text("BF₁₀")
    quick_lab.do(members.set_role, ANNA, None)
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()


def test_a_combination_leaves_with_the_right_to_see_it(quick_lab, annas_page):
    page = annas_page("analyst")
    Site(quick_lab.create(name="other")).member("analyst", ANNA)
    quick_lab.send(rows(30, 60, mean=0.8))
    quick_lab.work()
    page.goto("/combine?experiment=study:main&experiment=other:main")
    expect(page.locator(".plot")).to_have_count(1)
    quick_lab.do(members.set_role, ANNA, "collector")
    expect(page.locator(".plot")).to_have_count(0)


def test_an_owner_who_steps_down_loses_the_forms_and_reads_what_ended(quick_lab, annas_page):
    page = annas_page("owner", "/manage")
    Site(quick_lab).member("owner")
    page.get_by_label("What it is for").fill("Booth 2")
    page.get_by_role("button", name="Make a token").click()
    expect(page.locator("#tokens")).to_contain_text("Booth 2")
    expect(page.locator("#members")).to_contain_text("owner@example.org")
    page.get_by_label(f"Role of {ANNA}").select_option("analyst")
    page.get_by_role("button", name="Change").first.click()
    expect(page.get_by_role("button", name="Make a token", include_hidden=True)).to_have_count(0)
    expect(page.locator("#notice")).to_contain_text("(collector, Booth 2)")


def test_a_signed_out_page_shows_no_evidence_until_its_reader_is_back(annas_page):
    page = annas_page("analyst")
    expect(page.locator("#forecast .plot").first).to_be_visible()
    other_tab = page.context.new_page()
    other_tab.goto("/")
    other_tab.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("You are signed out.")).to_be_visible()
    assert EVIDENCE not in page.content()
    expect(page.locator(".plot")).to_have_count(0)

    sign_in(other_tab)
    expect(page.locator("#answer")).to_contain_text(EVIDENCE)
    expect(page.locator("#forecast .plot").first).to_be_visible()


@pytest.mark.parametrize("lost", ["session", "cookie"])
def test_after_signing_in_again_in_another_tab_the_forms_and_sign_out_work(quick_lab, annas_page, lost):
    page = annas_page("owner", "/manage")
    page.get_by_label("What it is for").fill("Booth 2")
    if lost == "cookie":
        page.context.clear_cookies()
    else:
        quick_lab.sql("UPDATE token SET expires_at = '2001-01-01 00:00:00' WHERE kind = 'session'")
    with page.context.expect_page() as other_tab:
        page.get_by_role("link", name="Sign in again in another tab").click()
    sign_in(other_tab.value)

    page.get_by_role("button", name="Make a token").click()
    expect(page.locator("#tokens")).to_contain_text("Booth 2")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    other_tab.value.goto("/experiments/study")
    expect(other_tab.value.get_by_role("heading", name="Sign in")).to_be_visible()
