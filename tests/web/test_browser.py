"""The console in real Chromium. Any script error or breach of the page's policy fails a test."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from howdah.deploy.console import sign_in_link
from tests.web.site import AWKWARD

pytestmark = pytest.mark.browser

OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "chromium is not on PATH; `make test-browser` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE_FLAGS)


@pytest.fixture
def page(browser, site):
    """Signed in by the link."""
    complaints = []

    def note(message):
        if "Content Security Policy" in message.text:
            complaints.append(message.text)

    def answer(dialog):
        if dialog.type == "alert":
            complaints.append("a script ran")
        dialog.accept("reports")

    with browser.new_context(base_url=site.url) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", note)
        page.on("dialog", answer)
        page.goto(sign_in_link(site.cluster.config))
        yield page
    assert complaints == []


def test_signing_out_and_in_by_keyboard(page, site):
    assert page.url == f"{site.url}/"
    page.get_by_role("button", name="Sign out").press("Enter")
    page.wait_for_url("/sign-in")
    page.goto("/apps")
    page.get_by_label("Token").fill(site.token("ana"))
    page.keyboard.press("Enter")
    page.get_by_role("heading", name="Applications").wait_for()
    page.wait_for_load_state()
    page.keyboard.press("/")
    page.keyboard.type("no such name\n")
    page.get_by_text("No application matches").wait_for()


def test_browsing_uploading_downloading_and_deleting(page, files, folder):
    page.goto(f"/explorer.html#{folder}")
    page.wait_for_url(f"/files{folder}")
    page.get_by_role("button", name="New folder").click()
    page.wait_for_url(f"/files{folder}/reports")
    name = AWKWARD.replace("\\", "") + ".html"
    for content in (b"first", b"<script>alert(1)</script>"):  # The second replaces the first.
        with page.expect_navigation():
            page.set_input_files(
                "#upload", {"name": name, "mimeType": "text/html", "buffer": content}
            )
        assert files.read_bytes(f"{folder}/reports/{name}") == content
    page.locator("a.entry").click()
    assert page.locator(".preview").inner_text() == content.decode()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes() == content
    page.get_by_role("button", name="Delete").click()
    page.get_by_text("Moved to the trash").wait_for()
    assert files.listdir(f"{folder}/reports") == []


def test_a_job_and_its_log_are_followed_to_the_end(page, held_job, tmp_path):
    page.goto(f"/apps/{held_job}")
    page.locator(".timeline rect.running").click()
    page.get_by_role("link", name="stdout").click()
    page.get_by_text("waiting for first").wait_for()
    (tmp_path / "first").touch()
    page.get_by_text("waiting for second").wait_for()
    page.goto(f"/apps/{held_job}")
    page.evaluate("window.neverReloaded = true")
    (tmp_path / "second").touch()
    page.locator("h1 .badge.succeeded").wait_for()
    assert page.evaluate("window.neverReloaded")
    assert page.get_by_role("button", name="Kill").count() == 0


def test_a_failed_tasks_log_is_a_click_away(page, failed_job):
    page.goto("/apps?state=failed")
    page.get_by_role("link", name=AWKWARD).click()
    assert "ValueError: <b>no good</b>" in page.locator(".failure pre").inner_text()
    page.get_by_role("link", name="Open the failed task").click()
    assert "Traceback" in page.locator(".log").inner_text()


def test_every_page_fits_a_phone_and_has_a_dark_look(page, skewed_job, failed_job):
    page.set_viewport_size({"width": 360, "height": 640})
    jobs = [
        f"/apps/{failed_job}",
        *(f"/apps/{skewed_job}{it}" for it in ("", "/attempts", "/logs")),
    ]
    for path in ["/", "/apps", "/files/web", "/nodes", "/nodes/node1", "/queues", *jobs]:
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    assert page.evaluate(background) != light


def test_a_page_on_another_port_cannot_act(page, site, files, folder, tmp_path):
    """It gets the cookie sent along, since to a cookie all ports are one site."""
    (tmp_path / "index.html").write_text(
        f'<form method="post" action="{site.url}/files{folder}">'
        '<button name="action" value="delete">Go</button></form>'
    )
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    page.get_by_role("button").click()
    page.get_by_text("Another site's page made this request").wait_for()
    assert files.exists(folder)
