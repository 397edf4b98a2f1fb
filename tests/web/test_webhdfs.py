import http.client
import random
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote, urlsplit

import fsspec
import hdfs
import pytest

from howdah.proto.namenode_pb2 import Done, RevokeTokensRequest
from howdah.proto.rpc_pb2 import Revocation
from howdah.testing.cluster import wait_until
from tests.web.site import AWKWARD, exception_of

DATA = random.Random(6).randbytes(5 * 1024 * 1024 + 17)


def op(path, name, **parameters):
    query = "".join(f"&{key}={quote(str(value))}" for key, value in parameters.items())
    return f"/webhdfs/v1{quote(path)}?op={name}{query}"


def test_hdfscli_works_unmodified(site, files, folder, tmp_path):
    client = hdfs.TokenClient(site.url, site.token())
    path = f"{folder}/{AWKWARD.replace('%', '')}"  # It takes percent signs for escapes.
    client.write(path, iter([DATA[:100], DATA[100:]]), permission="640", replication=2)
    client.write(path, b"tail", append=True)
    assert files.read_bytes(path) == DATA + b"tail"
    with client.read(path, offset=7, length=2_000_000) as reader:
        assert reader.read() == DATA[7:2_000_007]
    status = client.status(path)
    assert (status["permission"], status["replication"]) == ("640", 2)
    assert client.checksum(path)["bytes"] == files.checksum(path).value.hex()
    assert client.content(folder)["length"] == len(DATA) + 4
    assert client.status(f"{folder}/missing", strict=False) is None
    with pytest.raises(hdfs.HdfsError, match="already exists"):
        client.write(path, b"")

    (tmp_path / "tree/inner").mkdir(parents=True)
    (tmp_path / "tree/inner/a").write_text("a")
    client.upload(f"{folder}/tree", str(tmp_path / "tree"))
    client.rename(f"{folder}/tree", f"{folder}/moved")
    client.set_owner(f"{folder}/moved", "ana")
    client.set_times(f"{folder}/moved/inner/a", modification_time=1234)
    assert files.stat(f"{folder}/moved").owner == "ana"
    assert files.stat(f"{folder}/moved/inner/a").modified_ms == 1234
    client.download(f"{folder}/moved", str(tmp_path / "back"))
    assert (tmp_path / "back/inner/a").read_text() == "a"

    client.allow_snapshot(folder)
    snapshot = client.create_snapshot(folder, "before")
    assert client.delete(f"{folder}/moved", recursive=True)
    assert not client.delete(f"{folder}/moved")
    assert client.list(f"{snapshot}/moved") == ["inner"]
    client.delete_snapshot(folder, "before")
    assert client.resolve("x") == f"{files.home_folder}/x"


def test_fsspec_works_unmodified(site, files, folder):
    address = urlsplit(site.url)
    remote = fsspec.filesystem(
        "webhdfs", host=address.hostname, port=address.port, token=site.token()
    )
    with remote.open(f"{folder}/a", "wb", block_size=2 * 1024 * 1024) as file:
        for at in range(0, len(DATA), 1_000_000):
            file.write(DATA[at : at + 1_000_000])
    assert files.read_bytes(f"{folder}/a") == DATA
    assert remote.cat_file(f"{folder}/a", 5, 50) == DATA[5:50]
    remote.mv(f"{folder}/a", f"{folder}/b")
    assert remote.ls(folder) == [f"{folder}/b"]
    assert remote.ukey(f"{folder}/b")["length"] == 28
    assert remote.home_directory() == files.home_folder
    remote.rm(f"{folder}/b")
    with pytest.raises(FileNotFoundError):
        remote.info(f"{folder}/b")


@pytest.mark.interop
def test_curl_works_unmodified(site, folder, tmp_path):
    def curl(*arguments):
        command = ["curl", "-sSfL", "--noproxy", "*", "-u", f":{site.token()}", *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

    (tmp_path / "data").write_bytes(DATA)
    curl("-T", tmp_path / "data", site.url + op(f"{folder}/a", "CREATE"))
    curl("-X", "POST", "-T", tmp_path / "data", site.url + op(f"{folder}/a", "APPEND"))
    assert curl(site.url + op(f"{folder}/a", "OPEN")) == DATA * 2


@pytest.mark.parametrize("name", [AWKWARD, "two\nlines", "a%2Fb"])
def test_any_name_makes_the_round_trip_and_is_never_a_page(site, files, folder, name):
    client, path = site.program(), f"{folder}/{name}"
    assert client.put(op(path, "CREATE"), data=b"<script>1</script>").status_code == 201
    assert [entry.name for entry in files.listdir(folder)] == [name]
    response = client.get(op(path, "OPEN"))
    assert response.content == b"<script>1</script>"
    assert response.headers["Content-Type"] == "application/octet-stream"
    assert response.headers["Content-Disposition"].startswith("attachment")
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in response.headers["Content-Security-Policy"]


def test_any_range_is_read(site, files, folder):
    files.write_bytes(f"{folder}/a", DATA)
    program = site.program()
    for offset in (0, 65_000, 2**20 - 9, len(DATA) - 5, len(DATA)):
        for length in (0, 1, 65_536, 65_537):
            response = program.get(op(f"{folder}/a", "OPEN", offset=offset, length=length))
            assert response.content == DATA[offset : offset + length]


def test_reads_at_once_each_get_their_own_file_or_refusal(site, files, folder):
    sizes = [0, 1, 65_536, 65_537, 2**20, 2**20 + 1]
    contents = {f"{folder}/{size}": DATA[size : 2 * size] for size in sizes}
    files.write_many(contents.items())
    files.write_bytes(f"{folder}/private", b"a", permission=0o600)
    expected, token = contents | {f"{folder}/private": 403, f"{folder}/no": 404}, site.token("ana")

    def read(path):
        response = site.stranger().get(op(path, "OPEN", delegation=token))
        return response.content if response.ok else response.status_code

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, [*expected] * 3)) == [*expected.values()] * 3


def test_what_cannot_be_read_gets_no_redirect(site, files, folder):
    files.write_bytes(f"{folder}/private", b"a", permission=0o600)
    for path, status in ((folder, 404), (f"{folder}/missing", 404), (f"{folder}/private", 403)):
        for noredirect in ("true", "false"):
            target = op(path, "OPEN", noredirect=noredirect)
            assert site.program("ana").get(target, allow_redirects=False).status_code == status


def test_a_long_listing_is_whole(site, files, folder):
    names = [f"{number:05}" for number in range(5003)]
    files.write_many((f"{folder}/{name}", b"") for name in names)
    client = site.program()
    listed = client.get(op(folder, "LISTSTATUS")).json()["FileStatuses"]["FileStatus"]
    assert [entry["pathSuffix"] for entry in listed] == names
    batch = client.get(op(folder, "LISTSTATUS_BATCH", startAfter="03999")).json()
    assert batch["DirectoryListing"]["remainingEntries"] == 3


def test_nothing_is_served_without_a_good_token(site, files, folder):
    tokens = ["", "nonsense", site.token(lifetime_s=-1), site.token()[:30]]
    for token in tokens:
        response = site.stranger().put(op(f"{folder}/a", "MKDIRS", delegation=token))
        assert exception_of(response) == (401, "SecurityException")
    assert site.stranger().get(op(folder, "LISTSTATUS") + "&user.name=root").status_code == 401
    assert site.signed_in().get(op(folder, "LISTSTATUS")).status_code == 401  # Only a cookie.
    assert not files.listdir(folder)


def test_permissions_apply(site, files, folder):
    files.write_bytes(f"{folder}/secret", b"secret", permission=0o600)
    files.chmod(folder, 0o777)
    ana, denied = site.program("ana"), (403, "AccessControlException")
    for direct in ("true", "false"):
        assert exception_of(ana.get(op(f"{folder}/secret", "OPEN", data=direct))) == denied
        replace = op(f"{folder}/secret", "CREATE", overwrite="true", data=direct)
        for body in (b"", b"small"):
            assert exception_of(ana.put(replace, data=body)) == denied
    assert exception_of(ana.get(op(folder, "LISTSTATUS", doas="root"))) == denied
    ana.put(op(f"{folder}/hers", "CREATE"))
    assert files.stat(f"{folder}/hers").owner == "ana"


def test_a_redirect_is_good_for_its_own_request_alone(site, files, folder):
    files.write_many([(f"{folder}/a", b"a"), (f"{folder}/b", b"b")])
    token, stranger = site.token(), site.stranger()
    first = stranger.get(op(f"{folder}/a", "OPEN", delegation=token, noredirect="true"))
    location = first.json()["Location"]
    assert token not in location
    assert stranger.get(location).content == b"a"
    assert stranger.get(location.replace("/a?", "/b?")).status_code == 401
    assert stranger.get(location.replace("op=OPEN", "op=GETDELEGATIONTOKEN")).status_code == 401
    assert stranger.delete(location).status_code == 401


def test_a_broken_upload_keeps_the_old_file(site, files, folder):
    files.write_bytes(f"{folder}/a", b"old")
    connection = http.client.HTTPConnection(urlsplit(site.url).netloc)
    target = op(f"{folder}/a", "CREATE", overwrite="true", data="true", delegation=site.token())
    connection.request("PUT", target, b"half", {"Content-Length": str(len(DATA))})
    wait_until(lambda: len(files.listdir(folder)) == 2, "the upload to start")
    connection.close()
    wait_until(lambda: len(files.listdir(folder)) == 1, "the upload to be dropped")
    assert files.read_bytes(f"{folder}/a") == b"old"


def test_a_small_upload_that_breaks_off_writes_nothing(site, files, folder):
    files.write_bytes(f"{folder}/a", b"old")
    connection = http.client.HTTPConnection(urlsplit(site.url).netloc)
    target = op(f"{folder}/a", "CREATE", overwrite="true", data="true", delegation=site.token())
    connection.request("PUT", target, b"half", {"Content-Length": "8"})
    connection.sock.shutdown(socket.SHUT_WR)
    with connection.sock.makefile("rb") as answer, closing(connection):
        assert b"201" not in answer.readline()
    assert site.program().get(op(f"{folder}/a", "OPEN")).content == b"old"
    assert len(files.listdir(folder)) == 1


@pytest.mark.parametrize("size", [0, 1, 65_536, 65_537])
def test_an_upload_of_any_size_follows_the_same_rules(site, files, folder, size):
    def create(path, **parameters):
        return site.program().put(op(path, "CREATE", **parameters), data=DATA[:size])

    path, exists = f"{folder}/new/a", (403, "FileAlreadyExistsException")
    files.write_bytes(path, b"old")
    assert exception_of(create(path)) == exists
    assert exception_of(create(f"{folder}/new", overwrite="true")) == exists
    assert exception_of(create(f"{path}/below")) == (403, "ParentNotDirectoryException")
    assert files.read_bytes(path) == b"old"
    assert create(path, overwrite="true", permission=640, replication=2).status_code == 201
    assert (files.stat(path).mode, files.stat(path).replication) == (0o640, 2)
    assert create(path, overwrite="true", blocksize=2**21).status_code == 201
    assert files.stat(path).block_size == 2**21
    assert files.read_bytes(path) == DATA[:size]
    assert [entry.name for entry in files.walk(folder)] == ["new", "a"]


def test_a_kept_client_does_not_outlast_its_token(site, files, folder):
    files.write_bytes(f"{folder}/a", b"a")
    files.chmod(folder, 0o777)
    leaver = site.program("leaver")
    for _ in range(20):
        assert leaver.get(op(f"{folder}/a", "OPEN"), allow_redirects=False).content == b"a"
    revocation = Revocation(user="leaver", issued_until_ms=int(time.time() * 1000))
    files.session.call(RevokeTokensRequest(revocation=revocation), Done)
    assert leaver.get(op(f"{folder}/a", "OPEN")).status_code == 401
    assert leaver.put(op(f"{folder}/b", "CREATE"), data=b"b").status_code == 401


@pytest.mark.parametrize(
    ("method", "name", "parameters", "status", "words"),
    [
        ("GET", "", {}, 400, '"op" is missing'),
        ("GET", "MKDIRS", {}, 400, "takes the method PUT"),
        ("PUT", "SETXATTR", {}, 400, "has no op=SETXATTR"),
        ("GET", "OPEN", {"offset": 2}, 400, "past the end"),
        ("GET", "OPEN", {"length": -1}, 400, "whole number"),
        ("PUT", "SETPERMISSION", {"permission": 999}, 400, "octal"),
        ("PUT", "SETREPLICATION", {"replication": 2**40}, 400, "from 1 to 512"),
        ("PUT", "CREATE", {"overwrite": "perhaps"}, 400, "true or false"),
        ("PUT", "RENAME", {"destination": "/a:b"}, 400, "colon"),
    ],
)
def test_bad_requests_say_why(site, files, folder, method, name, parameters, status, words):
    files.write_bytes(f"{folder}/a", b"a")
    response = site.program().request(method, op(f"{folder}/a", name, **parameters))
    assert response.status_code == status
    assert words in response.json()["RemoteException"]["message"]


def test_the_less_usual_operations(site, files, folder):
    client, a, b = site.program(), f"{folder}/a", f"{folder}/b"
    files.write_many([(a, b"first"), (b, b"second")])
    assert client.post(op(a, "CONCAT", sources=b)).ok
    assert client.post(op(a, "TRUNCATE", newlength=5)).json() == {"boolean": True}
    assert files.read_bytes(a) == b"first"
    (block,) = client.get(op(a, "GETFILEBLOCKLOCATIONS")).json()["BlockLocations"]["BlockLocation"]
    assert sorted(block["hosts"]) == ["node1", "node2", "node3"]
    assert client.put(op(b, "RENAME", destination=a)).json() == {"boolean": False}
    assert client.put(op(folder, "SETQUOTA", namespacequota=2)).ok
    assert exception_of(client.put(op(b, "MKDIRS"))) == (403, "NSQuotaExceededException")
    assert site.program("ana").get(op(a, "CHECKACCESS", fsaction="r--")).status_code == 200
    assert site.program("ana").get(op(a, "CHECKACCESS", fsaction="rw-")).status_code == 403
    assert client.get(op(a, "GETACLSTATUS")).json()["AclStatus"]["permission"] == "644"
    assert client.get(op("/", "GETSTATUS")).json()["FsStatus"]["capacity"] > 0
    defaults = client.get(op("/", "GETSERVERDEFAULTS")).json()["FsServerDefaults"]
    assert defaults["replication"] == 3
    location = client.get(op(a, "OPEN", noredirect="true")).json()["Location"]
    assert site.stranger().get(location).content == b"first"
