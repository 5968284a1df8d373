from playwright.sync_api import expect

from monitor.services.experiments import lifecycle
from tests.support import protocol

CAREFUL = "Yes, I read carefully"


def test_a_suggested_answer_with_a_comma_includes_those_who_gave_it(quick_lab, server, new_page, tmp_path):
    answers = [CAREFUL, CAREFUL, "No", CAREFUL, "Yes"]
    export = "id,score,check\n" + "".join(f'{i},{i * i},"{answer}"\n' for i, answer in enumerate(answers))
    (tmp_path / "export.csv").write_text(export)
    page = new_page()
    page.goto(f"{server.link()}?next=/new")
    page.get_by_label("Short name").fill("study")
    page.locator("input[name=files]").set_input_files(tmp_path / "export.csv")
    expect(page.get_by_label("Column that identifies a participant")).to_have_value("id", timeout=45_000)
    page.get_by_role("button", name="Include only some participants").click()
    page.locator("[name='data.include.0.column']").fill("check")

    # The browser draws the list outside the page. Picking from it puts the option's value in the field.
    suggestion = page.locator("[id='list-data.include.0.value'] option[value*='carefully']").get_attribute("value")
    page.locator("[name='data.include.0.value']").fill(suggestion)
    page.get_by_label("What do you want to test?").select_option("one-sample")
    page.get_by_label("Outcome", exact=True).fill("score")
    page.get_by_role("button", name="Create the experiment").click()
    page.wait_for_url("**/experiments/study/data")

    quick_lab.send(export)
    assert quick_lab.result()["n"] == 3


def test_a_form_left_open_keeps_a_newer_amendment_and_the_lines_of_the_description(quick_lab, server, new_page):
    described = {"description": "\nTwo\nlines\n"}
    quick_lab.create(protocol(top=described))
    page = new_page()
    page.goto(f"{server.link()}?next=/experiments/study/protocol/edit")
    page.get_by_label("Title").fill("Mine")
    quick_lab.do(lifecycle.amend, protocol(stopping={"max_n": 200}, top=described))

    page.get_by_role("button", name="Save the protocol").click()
    expect(page.locator("#designer .note.bad")).to_contain_text("stopping.max_n: from not set to 200", timeout=45_000)
    page.get_by_role("button", name="Save the protocol").click()
    page.wait_for_url("**/experiments/study/protocol")
    with quick_lab.view() as view:
        saved = view.protocol
    assert (saved.title, saved.stopping.max_n, saved.description) == ("Mine", 200, described["description"])
