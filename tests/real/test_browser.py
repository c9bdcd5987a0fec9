"""Uses the demo's pages in Chromium, behind the token and under a path prefix."""

import re

import pytest
from playwright.sync_api import expect

from tests.real.browsing import browser
from tests.real.product import demo
from tests.real.servers import free_port
from tests.service.pages.site import IDENTITY, NETWORK
from tests.workers import samples
from tfknot.rules.registry import RULES_BY_ID

__all__ = ["browser"]

TOKEN = "browser-token"

# The elements whose text is too faint against what is behind it, by WCAG's level AA.
FAINT_TEXT = """() => {
  const channels = color => color.match(/[\\d.]+/g).map(Number);
  const linear = c => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
  const weights = [0.2126, 0.7152, 0.0722, 0];
  const light = color => channels(color).reduce((sum, c, n) => sum + linear(c) * weights[n], 0.05);
  const ink = e => getComputedStyle(e)[e.ownerSVGElement ? 'fill' : 'color'];
  const paper = e => {
    const color = getComputedStyle(e).backgroundColor;
    return channels(color)[3] === 0 ? paper(e.parentElement) : color;
  };
  return [...document.body.querySelectorAll(':not(title, option)')]
    .filter(e => [...e.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim()))
    .filter(e => Math.abs(Math.log(light(ink(e)) / light(paper(e)))) < Math.log(4.5))
    .map(e => e.textContent);
}"""
CLIPPED_LABELS = """() => [...document.querySelectorAll('svg text')].filter(text => {
  const [inner, outer] = [text, text.ownerSVGElement].map(e => e.getBoundingClientRect());
  return inner.width && (inner.left < outer.left - 1 || inner.right > outer.right + 1 || inner.top < outer.top - 1);
}).map(text => text.textContent)"""
# Those that only a sideways scroll would bring into view.
OUT_OF_SIGHT = """() => [...document.querySelectorAll('button, .button, .chart circle, .chart text')]
  .filter(e => e.getBoundingClientRect().right > innerWidth).map(e => e.outerHTML)"""
UNNAMED_FIELDS = """() => [...document.querySelectorAll('input:not([type=hidden]), select, textarea')]
  .filter(field => !field.labels.length && !field.ariaLabel).map(field => field.name)"""
# Words of addresses and keys that a line break cuts in two, though they would fit on a line.
BROKEN_WORDS = """() => {
  const broken = [], texts = document.createTreeWalker(document.querySelector('main'), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/[A-Za-z]{2,}/g)) {
    const range = new Range();
    range.setStart(texts.currentNode, word.index);
    range.setEnd(texts.currentNode, word.index + word[0].length);
    const isExempt = /[0-9a-f]{40}/.test(word.input) || texts.currentNode.parentElement.closest('.unseen');
    if (new Set([...range.getClientRects()].map(box => box.top)).size > 1 && !isExempt) broken.push(word[0]);
  }
  return broken;
}"""
PLAIN_LINKS = """() => [...document.querySelectorAll('main a:not(.button, nav a, thead a)')]
  .filter(a => !getComputedStyle(a.querySelector('text') || a).textDecorationLine.includes('underline'))
  .map(a => a.textContent)"""
# Notes each control, and from then on what is wrong with each that takes the focus.
WATCH_FOCUS = """() => {
  const all = 'a[href], button, input:not([type=hidden]), select, textarea, summary, [tabindex="0"]';
  const controls = [...document.querySelectorAll(all)].filter(e => e.checkVisibility());
  window.problems = [];
  window.waiting = controls;
  window.checkFocus = () => {
    const e = document.activeElement, box = e.getBoundingClientRect(), note = text => problems.push(text + e.outerHTML);
    if (e !== waiting.shift()) note('out of order: ');
    if (getComputedStyle(e).outlineStyle !== 'solid') note('no outline: ');
    if (box.width < 2 || box.bottom < 0 || box.top > innerHeight || box.left > innerWidth) note('out of sight: ');
    if (!(e.textContent.trim() || e.ariaLabel || e.labels?.length)) note('no name: ');
  };
  addEventListener('keyup', checkFocus);
  return controls.length;
}"""
PICTURES_WITH_NO_TEXT = """() => [...document.querySelectorAll('main svg')]
  .filter(e => e.checkVisibility() && !e.closest('[aria-hidden], [aria-label]')).map(e => e.outerHTML)"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with demo(tmp_path_factory.mktemp("demo"), TFKNOT_API_TOKEN=TOKEN, TFKNOT_PATH_PREFIX="/knots") as product:
        product.home = f"{product.url}/knots"
        yield product


@pytest.fixture
def page(browser, service):
    """A signed-in page, which must log no policy violation and ask no other host for anything."""
    with browser.new_context() as context:
        page, problems = context.new_page(), []
        page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(service.home) or problems.append(request.url))
        page.goto(service.home + "/")
        page.get_by_label("API token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("Fleet")
        yield page
        assert problems == []


def tab_to(page, locator):
    for _ in range(40):
        page.keyboard.press("Tab")
        if locator.evaluate("e => e === document.activeElement"):
            assert locator.evaluate("e => getComputedStyle(e).outlineStyle") == "solid"
            return
    pytest.fail(f"Tab does not reach {locator}")


def enter(page):
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_a_keyboard_alone_finds_a_loop_silences_it_and_ends_the_silence(page):
    tab_to(page, page.get_by_role("searchbox"))
    page.keyboard.type("network")
    enter(page)
    for name in (NETWORK, "fails with Error: Cycle"):
        tab_to(page, page.get_by_role("link", name=name).first)
        enter(page)
    expect(page.locator(".loop .node")).to_have_count(3)
    tab_to(page, page.get_by_label("Reason"))
    page.keyboard.type("Being fixed")
    enter(page)
    expect(page.get_by_role("row").last).to_contain_text(re.compile("Being fixed.*1 open finding", re.DOTALL))
    tab_to(page, page.get_by_role("button", name="End now"))
    enter(page)
    expect(page.get_by_text("Nothing is silenced")).to_be_visible()


def test_a_plan_is_uploaded_and_an_error_is_pasted(page):
    page.get_by_role("link", name="Analyse").click()
    page.get_by_label("Plan or state").set_input_files({"name": "p", "mimeType": "", "buffer": samples.looping_plan()})
    page.get_by_role("button", name="Analyse").click()
    expect(page.locator(".loop").first).to_be_visible()
    nodes = page.locator(".loop").first.locator(".node").all_inner_texts()
    assert samples.SECRET not in page.content()

    page.get_by_role("link", name="Analyse another").click()
    page.get_by_label("Output of the failed run").fill(f"╷\n│ Error: Cycle: {', '.join(nodes)}\n╵")
    page.get_by_role("button", name="Explain").click()
    expect(page.locator(".finding")).to_contain_text(samples.GROUP)


def test_a_workspace_is_compared_and_asked_a_what_if(page):
    page.get_by_role("link", name=IDENTITY).click()
    page.get_by_role("link", name=re.compile("^Dependencies across aliases")).click()
    expect(page.get_by_role("img", name="Dependencies across aliases over time")).to_be_visible()
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("rowheader").first).to_have_text("aws_eks_pod_identity_association.this")
    page.get_by_role("link", name=IDENTITY).click()
    page.get_by_label("Resource, instance or module").fill("module.role.aws_iam_role.this")
    page.get_by_role("button", name="Simulate").click()
    expect(page.locator(".finding").first).to_contain_text("slow-plan")


def test_a_form_on_another_site_changes_nothing_but_its_link_opens_signed_in(page, service):
    other = page.context.new_page()
    fields = "".join(f'<input name="{name}" value="1">' for name in ("workspace", "reason", "days"))
    body = (
        f'<a href="{service.home}/silences">link</a><form method=post action="{service.home}/silences">{fields}<button>'
    )
    # Another port is the same site to a cookie, so the cookie is sent and only the server's check is left.
    elsewhere = f"http://127.0.0.1:{free_port()}/"
    other.route(elsewhere, lambda route: route.fulfill(body=body, content_type="text/html"))
    for role, text in (("button", "sent from another site"), ("link", "Nothing is silenced")):
        other.goto(elsewhere)
        other.get_by_role(role).click()
        expect(other.get_by_text(text)).to_be_visible()


def test_signing_out_asks_for_the_token_again(page, service):
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API token")).to_be_focused()
    assert page.goto(service.home + "/").status == 401


def test_signing_in_keeps_the_section_and_is_not_blocked_by_an_old_cookie(page, service):
    page.context.clear_cookies()
    page.context.add_cookies([{"name": "tfknot_session", "value": "1.old", "url": service.url + "/"}])
    page.goto(service.home + "/runbook#tfknotdown")
    for token in ("wrong", TOKEN):
        page.get_by_label("API token").fill(token)
        enter(page)
    assert page.url == service.home + "/runbook#tfknotdown"
    expect(page.locator(":target")).to_be_in_viewport()


def every_kind_of_page(service, rules=RULES_BY_ID):
    """With a finding of each of these rules that the demo raises."""
    findings = {finding["rule"]: finding for finding in service.items("findings")}
    workspace, linked = (f"/workspaces/{findings[rule]['workspace_id']}" for rule in ("growth", "stale-remote-state"))
    (module,), (upgrade,) = (
        [each for each in service.items(name) if each["kind"] == "module"] for name in ("modules", "upgrades")
    )
    paths = ["/", "/plans", "/analyses", "/silences?rule=cycle", "/sources", "/links", "/modules", "/score"]
    paths += ["/rules", "/rules/cycle", "/runbook", "/docs", "/plans/none", workspace, f"{workspace}/changes", linked]
    paths += [f"/plans/{findings['deferred-replace']['plan_id']}", f"/modules/upgrades/{upgrade['id']}"]
    paths += [f"{paths[-1]}/{module['versions'][0]['workspaces'][0]['id']}"]
    paths += [f"/modules/workspaces?source={module['source']}&version={module['versions'][0]['version']}"]
    chosen = (finding for rule, finding in findings.items() if rule in rules)
    return paths + [f"/workspaces/{each['workspace_id']}/findings/{each['id']}" for each in chosen]


@pytest.mark.parametrize("width", [1280, 380])
def test_tab_reaches_every_control_in_order_and_in_sight(page, service, width):
    page.set_viewport_size({"width": width, "height": 800})
    for path in every_kind_of_page(service, ("cycle", "growth")):
        page.goto(service.home + path)
        assert page.evaluate(PICTURES_WITH_NO_TEXT) == [], path
        # The API's reference has hundreds of links that are all alike.
        for _ in range(min(page.evaluate(WATCH_FOCUS), 40 if path == "/docs" else 200)):
            page.keyboard.press("Tab")
        assert page.evaluate("problems") == [], path


def test_a_keyboard_alone_reads_the_map_and_tries_an_upgrade(page):
    tab_to(page, page.get_by_role("link", name="Links"))
    enter(page)
    tab_to(page, page.get_by_role("link", name="Skip to the content"))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("link", name="checkout/terraform.tfstate, with a broken link"))
    enter(page)
    tab_to(page, page.get_by_text("The map as text"))
    page.keyboard.press("Space")
    expect(page.get_by_role("listitem").filter(has_text="checkout reads platform: the link is broken")).to_be_visible()

    page.reload()
    tab_to(page, page.get_by_role("link", name="Modules"))
    enter(page)
    tab_to(page, page.get_by_label("What to upgrade"))
    page.keyboard.type("Terraform")
    for text in ("opentofu", "1.11.5"):
        page.keyboard.press("Tab")
        page.keyboard.type(text)
    enter(page)
    expect(page.get_by_text(re.compile(r"1\.11\.5: \d unaffected"))).to_be_visible()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 380)])
def test_every_kind_of_page_is_legible_and_fits_the_window(page, service, scheme, width):
    silence = {"workspace": "env:/sandbox/*", "reason": "It is rebuilt every night", "duration_seconds": 600}
    silence_path = service.request("POST", "/api/v1/silences", json=silence).headers["location"]
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    for path in every_kind_of_page(service):
        assert page.goto(service.home + path).status == (404 if path.endswith("/none") else 200), path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        for check in (FAINT_TEXT, CLIPPED_LABELS, UNNAMED_FIELDS, OUT_OF_SIGHT, BROKEN_WORDS, PLAIN_LINKS):
            assert page.evaluate(check) == [], path
    service.request("DELETE", silence_path)
    red = int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])
    assert (red < 128) == (scheme == "dark")


def test_after_back_the_fleet_s_fields_agree_with_its_rows(page):
    page.get_by_role("searchbox").fill("network")
    page.get_by_label("Severity").select_option("critical")
    with page.expect_navigation():
        page.get_by_role("button", name="Search").click()
    page.go_back()
    expect(page.get_by_role("link", name=IDENTITY)).to_be_visible()
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.get_by_label("Severity")).to_have_value("")


def test_a_double_click_makes_one_silence(page, service):
    page.goto(service.home + "/silences?workspace=dns/*&reason=Twice")
    page.get_by_role("button", name="Silence", exact=True).dblclick(delay=30)
    expect(page.get_by_role("button", name="End now")).to_be_visible()
    (silence,) = service.items("silences")
    service.request("DELETE", f"/api/v1/silences/{silence['id']}")
