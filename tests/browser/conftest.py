import pytest


@pytest.fixture
def server(processes, sqlite_database):
    processes.settings["database_url"] = sqlite_database
    return processes.serve()


@pytest.fixture
def new_page(browser, server):
    """Each page is a fresh browser profile. A script error, or a request to another host, fails the test."""
    contexts, complaints = [], []

    def open_page(refusals=(422,), **options):
        contexts.append(browser.new_context(base_url=server.url, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(45_000)
        # The browser logs each refusal, such as of a batch, as an error too.
        expected = [f"status of {status}" for status in refusals]

        def note_error(message):
            if message.type == "error" and not any(words in message.text for words in expected):
                complaints.append(message.text)

        page.on("console", note_error)
        page.on("pageerror", complaints.append)
        page.on(
            "request",
            lambda request: (
                request.url.startswith((server.url, "blob:", "data:", "file:")) or complaints.append(request.url)
            ),
        )
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not complaints
