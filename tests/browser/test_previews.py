import pytest

pytest.importorskip("playwright")

from playwright.sync_api import expect

from tests.browser.site import another_server

pytestmark = [pytest.mark.namespaces, pytest.mark.timeout(300)]


@pytest.fixture
def server():
    with another_server() as server:
        yield server


def test_markdown_is_shown_and_makes_no_request(tab, project, server):
    url = server.url
    (project / "notes").write_text(
        f"# Report\n![picture]({url}/a) [link]({url}/b) <{url}/c>\n\n</style><img src={url}/d>"
        f"<script>fetch('{url}/e')</script><meta http-equiv=refresh content='0;{url}/f'>\n"
    )
    tab.start(project, "read go; cp notes .wt-preview-$WT_SESSION_ID; cat")
    requests = []
    tab.page.context.on("request", lambda request: requests.append(request.url))
    tab.enter("")
    frame = tab.page.frame_locator("iframe")
    expect(frame.get_by_role("heading", name="Report")).to_be_visible()
    expect(frame.locator("body")).to_contain_text(f"<img src={url}/d>")
    expect(frame.locator("body")).to_have_css("margin", "0px")
    expect(frame.locator("body :not(h1, p, small)")).to_have_count(0)
    expect(tab.page.locator("iframe")).to_have_attribute("sandbox", "")
    frame.get_by_text("link").click()
    assert [each for each in requests if not each.endswith("/api/wings")] == server.requests == []


def test_each_address_is_loaded_only_on_request_and_with_no_origin(tab, site, project, server):
    preview, load = project / ".wt-preview", tab.page.get_by_role("button", name="Load preview")
    preview.write_text(f"url:{server.url}/first\n")
    tab.start(project, "cat")
    tab.says(f"{server.url}/first")
    assert server.requests == []
    load.click()
    expect(tab.page.frame_locator("iframe").locator("body")).to_contain_text(
        "my origin is null", use_inner_text=True
    )

    preview.write_text(f"url: {server.url}/second\r\n")
    tab.says(f"{server.url}/second")
    expect(load).to_be_visible()
    expect(tab.page.locator("iframe")).to_have_count(0)
    assert [(path, headers["Referer"]) for path, headers in server.requests] == [("/first", None)]

    with tab.page.context.expect_page() as opened:
        tab.press("Open in a new tab")
    opened.value.wait_for_url(f"{server.url}/second")
    assert opened.value.evaluate("[window.opener, document.referrer]") == [None, ""]
    opened.value.close()

    for refused in ("javascript:alert(1)", f"{site.origin}/", "https://bank.test@example.test/"):
        preview.write_text(f"url:{refused}")
        tab.says(f"will not load:{refused}")
        expect(load).to_have_count(0)
