import re
import signal
from urllib.parse import quote

import pytest
from markupsafe import escape

from howdah.client.yarn.client import YarnClient, has_ended
from howdah.common.security.credentials import CA_FILE
from howdah.deploy.console import sign_in_link
from howdah.proto.mapreduce_pb2 import JobSpec
from howdah.testing.cluster import wait_until
from tests.web.jobs import sleeper
from tests.web.site import AWKWARD, Site

PAGES = ["/", "/apps", "/files/", "/nodes", "/nodes/node1", "/queues"]


def test_the_link_signs_in_once_and_is_no_token(site):
    link = re.search(r"console +(\S+)", site.cluster.run("howdah", "up").stdout)[1]
    ticket = link.partition("ticket=")[2]
    assert site.stranger().get(f"/ws/v1/cluster/info?delegation={ticket}").status_code == 401
    browser = site.stranger()
    arrival = browser.get(link)
    assert (arrival.status_code, arrival.url) == (200, f"{site.url}/")
    cookie = arrival.history[0].headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=Lax" in cookie
    again = site.stranger().get(link)
    assert (again.status_code, "is spent" in again.text) == (401, True)
    assert site.stranger().get(sign_in_link(site.cluster.config)[:-4]).status_code == 401
    assert ticket not in site.cluster.daemon("web").log.read_text()


def test_a_stranger_gets_only_the_form(site, skewed_job):
    for path in [*PAGES, f"/apps/{skewed_job}", f"/apps/{skewed_job}/logs", "/cluster", "/nope"]:
        response = site.stranger().get(path)
        assert (response.status_code, 'name="token"' in response.text) == (401, True)
    assert site.stranger().get(f"/?delegation={site.token()}").status_code == 401
    assert site.stranger().post("/sign-in", data={"token": "é"}).status_code == 401


@pytest.mark.parametrize(
    "then", ["//example.invalid", "/\\example.invalid", "http://example.invalid", "/\t/a"]
)
def test_signing_in_leads_nowhere_else(site, then):
    form = {"token": site.token(), "then": then}
    response = site.stranger().post("/sign-in", data=form, allow_redirects=False)
    assert response.headers["Location"] == "/"


def test_signing_out_ends_the_session(site):
    browser = site.signed_in()
    kept = browser.cookies.copy()
    browser.submit("/sign-out")
    assert site.stranger().get("/", cookies=kept).status_code == 401


def test_every_page_is_under_a_strict_policy(site):
    browser = site.signed_in()
    for path in PAGES:
        response = browser.get(path)
        assert response.status_code == 200
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        assert not re.search(r"\sstyle=|<style|<script>|https?://", response.text)


def test_only_our_own_pages_change_anything(site, files, folder):
    browser, url = site.signed_in(), f"/files{folder}"
    form = {"action": "delete", "proof": browser.proof}
    refused = [
        browser.post(url, data={"action": "delete"}),
        browser.post(url, data=form | {"proof": site.signed_in().proof}),
        browser.post(url, data=form, headers={"Origin": "http://127.0.0.1:1"}),
        browser.post(url, data=form, headers={"Sec-Fetch-Site": "same-site"}),
        browser.put(f"{url}/a", data=b"a"),
    ]
    assert [response.status_code for response in refused] == [403] * 5
    assert files.listdir(folder) == []


def test_files_are_uploaded_shown_as_text_and_trashed(site, files, folder):
    browser, url = site.signed_in(), f"/files{folder}/{quote(AWKWARD)}"
    upload = {"data": b"<script>1</script>", "headers": {"X-Proof": browser.proof}}
    assert [browser.put(url, **upload).status_code for _ in range(2)] == [201, 409]
    for page in (browser.get(f"/files{folder}").text, shown := browser.get(url).text):
        assert escape(AWKWARD) in page
        assert "<img src=x" not in page
    assert "&lt;script&gt;1" in shown
    assert all(f'href="/nodes/node{number}"' in shown for number in (1, 2, 3))
    download = browser.get(f"{url}?download")
    assert (download.content, download.headers["Content-Type"]) == (
        upload["data"],
        "application/octet-stream",
    )

    assert site.signed_in("ana").submit(url, action="delete").status_code == 403
    assert "Moved to the trash" in browser.submit(url, action="trash").text
    assert files.exists(f"{files.home_folder}/.Trash/Current{folder}/{AWKWARD}")


def test_a_private_file_shows_no_content(site, files, folder):
    files.write_bytes(f"{folder}/a", b"the secret", permission=0o600)
    ana = site.signed_in("ana")
    page = ana.get(f"/files{folder}/a").text
    assert ("It cannot be read" in page, "the secret" in page) == (True, False)
    assert ana.get(f"/files{folder}/a?download").status_code == 403


def test_a_large_folder_comes_in_pages(site, files, folder):
    files.write_many((f"{folder}/{number:03}", b"") for number in range(450))
    browser = site.signed_in()

    def names(query):
        return re.findall(r"<bdi>(\d{3})</bdi>", browser.get(f"/files{folder}{query}").text)

    assert names("") + names("?after=199") + names("?after=399") == [f"{n:03}" for n in range(450)]
    assert (names("?from=320")[0], names("?from=4")[0]) == ("320", "400")


def test_a_job_page_names_the_skew(site, skewed_job):
    browser = site.signed_in()
    page = browser.get(f"/apps/{skewed_job}").text
    assert re.search(r"Reducer \d got 9\d% of the records", page)
    assert page.count('<rect class="reduce succeeded"') == 3
    assert "Map output records" in page
    assert "hunter2" not in page
    assert browser.get(f"/apps/{skewed_job}/attempts?q=reduce").text.count(">Log</a>") == 3


def test_a_failed_job_leads_to_its_log_as_text(site, failed_job):
    browser = site.signed_in()
    page = browser.get(f"/apps/{failed_job}").text
    assert page.index("ValueError: &lt;b&gt;no good") < page.index("Attempts by node")
    assert "<img src=x" not in page
    log = re.search(r'href="([^"]+)">Open the failed', page)[1]
    assert "ValueError: &lt;b&gt;no good" in browser.get(log).text
    assert "&lt;script&gt;printed" in browser.get(f"{log}?name=stdout").text
    assert browser.get(f"{log}?name=stdout&download").text == "<script>printed</script>\n"
    assert failed_job in browser.get("/apps?q=ONERROR&state=failed").text
    assert failed_job not in browser.get("/apps?q=onerror&state=succeeded").text

    ana = site.signed_in("ana")
    theirs = ana.get(f"/apps/{failed_job}")
    assert (theirs.status_code, "no good" in theirs.text) == (200, False)
    assert ana.get(log).status_code == ana.get(f"/apps/{failed_job}/attempts").status_code == 403


def test_a_job_is_killed_by_its_owner_alone(site, held_job):
    browser = site.signed_in()
    wait_until(lambda: "map running" in browser.get(f"/apps/{held_job}").text, "a map")
    assert any(held_job in browser.get(f"/nodes/node{number}").text for number in (1, 2, 3))
    assert site.signed_in("ana").submit(f"/apps/{held_job}/kill").status_code == 403
    assert "Killed by" in browser.submit(f"/apps/{held_job}/kill").text


def test_hadoops_addresses_lead_in(site, skewed_job):
    browser = site.signed_in()
    for old, new in {
        "/dfshealth.html": "/",
        "/explorer.html": "/files/",
        "/cluster/apps": "/apps",
        "/cluster/scheduler": "/queues",
        f"/proxy/{skewed_job}/": f"/apps/{skewed_job}",
    }.items():
        response = browser.get(old)
        assert (response.status_code, response.url) == (200, site.url + new)


@pytest.mark.slow
def test_a_daemon_that_is_down_is_named_and_the_rest_is_shown(new_cluster):
    own = new_cluster()
    browser = Site(own).signed_in()
    assert "All is well" in browser.get("/").text
    own.daemon("resourcemanager").kill()
    page = browser.get("/").text
    assert "The ResourceManager is down" in page
    assert "short of replicas" in page
    assert [browser.get(path).status_code for path in PAGES] == [200] * len(PAGES)
    own.start()
    own.daemon("namenode").send_signal(signal.SIGSTOP)
    page = browser.get("/").text
    assert "The NameNode has not answered" in page
    assert "Nothing is running" in page


@pytest.mark.slow
def test_over_tls_clients_can_verify_the_host_and_revocation_holds(new_cluster):
    own = new_cluster(settings={"howdah.tls.enabled": True})
    site, data = Site(own), bytes(range(256)) * 20_000
    own.run("howdah", "token", "issue", "ana")
    ana = site.program("ana")
    ana.verify = str(own.home / CA_FILE)
    assert site.url.startswith("https://")
    assert ana.put("/webhdfs/v1/user/ana/a?op=CREATE", data=data).status_code == 201
    assert ana.get("/webhdfs/v1/user/ana/a?op=OPEN").content == data
    assert "Secure" in ana.get(sign_in_link(own.config)).history[0].headers["Set-Cookie"]
    own.run("howdah", "token", "revoke", "ana")
    for path in ("/webhdfs/v1/user/ana/a?op=OPEN", "/ws/v1/cluster/apps", "/"):
        assert ana.get(path).status_code == 401


@pytest.mark.interop
def test_the_console_follows_a_failover(new_cluster):
    own = new_cluster(ha=True)
    browser = Site(own).signed_in()
    assert browser.get("/").text.count(">standby<") == 2
    own.active("namenode").kill()
    assert browser.get("/files/").status_code == 200
    page = browser.get("/").text
    assert "could not take over" in page
    assert "short of replicas" in page


def test_a_kill_never_touches_the_web_daemons_own_disk(site, tmp_path):
    (kept := tmp_path / "kept").write_text("not the job's")
    places = JobSpec(output=f"file:{tmp_path}/out", staging=f"file:{kept}")
    with YarnClient(site.cluster.config) as yarn:
        application = yarn.submit(sleeper(places)).id
        assert site.signed_in().submit(f"/apps/{application}/kill").status_code == 200
        assert has_ended(yarn.application(application))
    assert kept.exists()
