"""A cluster's web daemon, as a program and as a browser reach it."""

import re

import requests

from howdah.common.security.authority import Authority
from howdah.deploy.console import console_url

#: Markup, quotes and every character that means something in a URL.
AWKWARD = "<img src=x onerror=alert(1)> \"é\" 'a' &amp; 100%41 + #?;=\\"


class Site:
    def __init__(self, cluster):
        self.cluster = cluster
        self.url = console_url(cluster.config)
        self.authority = Authority.load(cluster.config)

    def token(self, user=None, lifetime_s=3600):
        return self.authority.issue(user or self.authority.superuser, lifetime_s)

    def program(self, user=None):
        client = Client(self.url)
        client.headers["Authorization"] = f"Bearer {self.token(user)}"
        return client

    def stranger(self):
        return Client(self.url)

    def signed_in(self, user=None):
        client = Client(self.url)
        page = client.post("/sign-in", data={"token": self.token(user), "then": "/queues"})
        client.proof = re.search(r'data-proof="([^"]+)"', page.text)[1]
        return client


class Client(requests.Session):
    def __init__(self, root):
        super().__init__()
        self.root, self.trust_env = root, False

    def request(self, method, url, **options):
        return super().request(method, self.root + url if url[0] == "/" else url, **options)

    def submit(self, url, **fields):
        return self.post(url, data={"proof": self.proof, **fields})


def exception_of(response):
    return response.status_code, response.json()["RemoteException"]["exception"]
