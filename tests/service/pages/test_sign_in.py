import re
import time

import pytest

from tfknot_service import pages
from tfknot_service.pages import session

TOKEN = "correct-horse"
SILENCE = {"workspace": "*", "reason": "quiet", "days": "1"}
ROUTES = [(min(route.methods), re.sub("{.*?}", "x", route.path)) for each in pages.ROUTERS for route in each.routes]


@pytest.fixture
def site(open_site):
    return open_site(empty=True, api_token=TOKEN)


def sign_in(site, path="/sign-in", headers=None, **form):
    return site.client.post(path, data={"token": TOKEN} | form, headers=headers, follow_redirects=False)


def test_every_page_asks_for_the_token(site):
    for method, path in ROUTES:
        if not path.startswith("/sign-"):
            response = site.client.request(method, path)
            assert (response.status_code, 'type="password"' in response.text) == (401, True), path


def test_signing_in_returns_to_the_link_that_was_followed(open_site):
    site = open_site(empty=True, api_token=TOKEN, path_prefix="/knots")
    (wanted,) = site.get("/knots/plans?status=unmatched").all("input", "value")
    response = sign_in(site, "/knots/sign-in", {"Origin": "https://localhost"}, next=wanted)
    assert response.headers["location"] == "/knots/plans?status=unmatched"
    cookie = response.headers["set-cookie"]
    assert {"HttpOnly", "Secure", "SameSite=lax", "Path=/knots"} < set(cookie.split("; "))
    assert TOKEN not in cookie


@pytest.mark.parametrize(
    "wanted", ["//other.example", "/\\other.example", "https://other.example", "/\t/other.example"]
)
def test_signing_in_never_leads_to_another_site(site, wanted):
    assert sign_in(site, next=wanted).headers["location"] == "/"


def test_a_wrong_token_sets_no_cookie(site):
    response = sign_in(site, token="wröng")
    assert (response.status_code, "set-cookie" in response.headers) == (401, False)
    assert "That is not the token" in response.text


def test_the_cookie_opens_the_pages_but_not_the_api_until_sign_out(site):
    sign_in(site)
    assert (site.get("/").status, site.get("/api/v1/workspaces").status) == (200, 401)
    site.post("/sign-out")
    assert site.get("/").status == 401


def test_a_proxy_may_send_the_token_as_a_header(site):
    assert site.get("/", headers={"Authorization": f"Bearer {TOKEN}"}).status == 200


def test_a_cookie_holds_on_another_replica_and_ends_with_its_time_or_its_token(site, open_site, monkeypatch):
    cookie = sign_in(site).cookies[session.COOKIE]

    def status(value, token=TOKEN):
        return open_site(empty=True, api_token=token).get("/", headers={"Cookie": f"{session.COOKIE}={value}"}).status

    assert [status(cookie), status("9" + cookie), status("junk"), status(cookie, "rotated")] == [200, 401, 401, 401]
    later = time.time() + session.LIFETIME_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert status(cookie) == 401


@pytest.mark.parametrize("token", [TOKEN, None])
@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
    ],
)
def test_no_form_is_taken_from_another_site(open_site, token, headers):
    site = open_site(empty=True, api_token=token)
    sign_in(site)
    statuses = {
        site.client.post(path, data=SILENCE, headers=headers).status_code for verb, path in ROUTES if verb == "POST"
    }
    assert statuses == {403}
    assert "Nothing is silenced" in site.get("/silences").text


def test_a_form_from_the_public_address_is_taken_behind_a_proxy_that_changes_the_host(open_site):
    site = open_site(empty=True, public_url="https://ops.example.com")
    assert "quiet" in site.post("/silences", data=SILENCE, headers={"Origin": "https://ops.example.com"}).text


def test_a_browser_signs_in_at_an_address_that_keeps_its_section(site):
    page = site.get("/plans?status=unmatched", headers={"Accept": "text/html"})
    assert (page.status, page.response.url.path, page.all("form", "action")) == (401, "/sign-in", [])
    assert page.all("input", "value") == ["/plans?status=unmatched"]


def test_an_old_cookie_for_another_path_does_not_block_the_new_one(open_site):
    site = open_site(empty=True, api_token=TOKEN, path_prefix="/knots")
    cookie = sign_in(site, "/knots/sign-in").cookies[session.COOKIE]
    both = f"{session.COOKIE}={cookie}; {session.COOKIE}=1.old"
    assert site.get("/knots/", headers={"Cookie": both}).status == 200
