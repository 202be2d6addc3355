import shutil

import pytest


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Opens a report. The test then fails if the page logged anything, or asked for anything but itself."""
    complaints, pages = [], []

    def open_report(path, width=1200, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
        pages.append(page)
        page.goto(path.as_uri())
        page.wait_for_selector(".chart .main-svg")
        return page

    yield open_report
    for page in pages:
        page.close()
    assert complaints == []
