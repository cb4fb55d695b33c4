import pytest


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, at 1280×720 unless told. The test fails on any error, message or request."""
    complaints, path = [], tmp_path / "page.html"
    context = None

    def visit(made, address="", size=(1280, 720), **options):
        nonlocal context
        if context:
            context.close()
        viewport = {"width": size[0], "height": size[1]}
        context = browser.new_context(viewport=viewport, **{"reduced_motion": "reduce"} | options)
        page = context.new_page()
        page.set_default_timeout(15_000)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        own = (path.as_uri(), "data:")
        page.on("request", lambda r: r.url.startswith(own) or complaints.append(r.url))
        path.write_text(made if isinstance(made, str) else made.html, "utf-8")
        page.goto(f"{path.as_uri()}#{address}")
        page.frames[-1].wait_for_selector("#panel h2", state="attached")
        return page

    yield visit
    if context:
        context.close()
    assert complaints == []
