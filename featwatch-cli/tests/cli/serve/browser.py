"""Uses the dashboard in headless Chromium. Any console message, dialog or request to another origin fails a test."""

import csv
import os
import re
import unittest
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

DEMO, AWKWARD, EMPTY, NAME, TOKEN = (os.environ[key] for key in ["DEMO", "AWKWARD", "EMPTY", "NAME", "TOKEN"])
PAGES = [
    "/",
    "/table?name=user_activity",
    "/table?name=search_sessions",
    "/column?table=user_activity&name=ctr_7d",
    "/column?table=user_activity&name=geo.city",
    "/column?table=user_activity&name=device.os",
    "/column?table=ad_campaigns&name=bid_p90&from=30d",
    "/coverage",
    "/coverage?feature=ctr_7d%26item_ctr",
    "/incidents",
]
# Stands in for a machine whose fonts are far wider than any that this one has.
WIDEN_FONT = """() => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("* { font-family: monospace !important; letter-spacing: .35em !important; }");
  document.adoptedStyleSheets = [sheet];
}"""
# Stands in for other days and other data: shares and counts get long, and a long date sits at the end of each axis.
LENGTHEN_FIGURES = r"""() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    text.data = text.data.replace(/[\d.]+%/g, "0.000000000000001%").replace(/\d+(,\d{3})+/g, "888,888,888,888,888");
    text.data = text.data.replace(/\d+ (min|h|day)\w*/g, "88,888 minutes");
  }
  for (const tick of document.querySelectorAll(".times > :last-child")) {
    tick.setAttribute("x", "100%");
    tick.style.display = "inline";
    tick.querySelector("text").textContent = "2088-08-28 08:08";
  }
}"""
# Lists what does not fit: the page itself, any element that sticks out of the window or its card, and a squeezed chart.
# Only tables that scroll, and the insides of charts, may be cut off.
MISFITS = """() => {
  const { scrollWidth, clientWidth } = document.documentElement;
  const misfits = scrollWidth > clientWidth ? [`the page is ${scrollWidth} px wide`] : [];
  // In a narrow window, the table of pipelines must fit without scrolling.
  const scrolling = innerWidth < 1000 ? ".scroll :not(.pipelines, .pipelines *)" : ".scroll *";
  for (const element of document.querySelectorAll(`body *:not(${scrolling}, svg *, option, .brand span)`)) {
    const box = element.getBoundingClientRect();
    const limit = element.parentElement.closest(".card")?.getBoundingClientRect().right ?? clientWidth;
    const isSqueezed = element.matches(".plot") && box.width < 80;
    if (box.right > limit + 0.5 || box.left < -0.5 || isSqueezed) misfits.push(element.outerHTML.slice(0, 80));
  }
  return misfits;
}"""
expect.set_options(timeout=60_000)


class Dashboard(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        playwright = cls.enterClassContext(sync_playwright())
        cls.browser = playwright.chromium.launch(executable_path=os.environ["CHROMIUM"], args=["--disable-gpu"])

    def visit(self, origin, path, **options):
        page = self.browser.new_page(base_url=origin, **options)
        page.set_default_timeout(60_000)
        self.complaints = complaints = []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(origin) or complaints.append(request.url))
        self.addCleanup(self.assertEqual, complaints, [])
        self.addCleanup(page.close)
        page.goto(path)
        return page

    def download(self, page):
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def test_every_page_fits_wide_and_narrow_and_has_values_and_a_download(self):
        for width, scheme in [(1280, "light"), (340, "dark")]:
            page = self.visit(DEMO, "/", viewport={"width": width, "height": 800}, color_scheme=scheme)
            for path in PAGES:
                with self.subTest(width=width, path=path):
                    self.assertTrue(page.goto(path).ok)
                    self.assertLessEqual(page.evaluate("document.documentElement.scrollWidth"), width)
                    if width > 1000:
                        for plot in page.locator(".plot").all():
                            plot.hover(position={"x": plot.bounding_box()["width"] * 0.9, "y": 10})
                            expect(page.locator(".tip b").first).to_have_text(re.compile(r"\d"))
                            self.assertGreater(plot.locator(".times text").count(), 2)
                        self.assertTrue(self.download(page))

    def test_no_font_or_figure_makes_a_page_wider_than_its_window(self):
        table = urlencode({"name": NAME})
        awkward_pages = ["/", f"/table?{table}", "/table?name=wide", f"/column?{table}&{urlencode({'table': NAME})}"]
        awkward_pages += ["/coverage", "/coverage?feature=plain", "/incidents"]
        for origin, paths in [(DEMO, PAGES), (AWKWARD, awkward_pages)]:
            page = self.visit(origin, "/")
            for path in paths:
                self.assertTrue(page.goto(path).ok)
                for change, script in [("none", "0"), ("figures", LENGTHEN_FIGURES), ("figures and font", WIDEN_FONT)]:
                    page.evaluate(script)
                    # The layout changes at 760 and 1,000 px, so those are the tightest fits of the wider ones.
                    for width in [320, 340, 760, 1000]:
                        with self.subTest(path=path, change=change, width=width):
                            page.set_viewport_size({"width": width, "height": 800})
                            self.assertFalse(page.evaluate(MISFITS))

    def test_the_overview_is_worst_first_and_its_search_has_a_url(self):
        page = self.visit(DEMO, "/")
        expect(page.locator("tbody .badge")).to_have_text(["Failing"] * 5 + ["Warning", "Unknown"] + ["Healthy"] * 3)
        expect(page.locator(".spark")).to_have_count(10)
        expect(page.get_by_role("row", name="payment_risk")).to_contain_text("late")
        page.get_by_role("searchbox").press_sequentially("GROWTH")
        of_growth = ["user_activity", "user_features", "user_profile"]
        expect(page.locator("td.name > a")).to_have_text(of_growth)
        expect(page).to_have_url("/?q=GROWTH")
        self.assertEqual([row["name"] for row in self.download(page)], of_growth)
        page.get_by_role("link", name="Healthy").click()
        expect(page.locator("td.name > a")).to_have_text(["user_profile"])
        page.get_by_role("searchbox").fill("nothing")
        expect(page.get_by_text("No pipeline matches")).to_be_visible()

    def test_the_keyboard_alone_leads_from_the_overview_to_a_value(self):
        page = self.visit(DEMO, "/")

        def tab_to(target):
            target.wait_for()
            page.wait_for_load_state()
            for _ in range(40):
                page.keyboard.press("Tab")
                if target.evaluate("element => element === document.activeElement"):
                    return
            self.fail(f"Tab does not reach {target}")

        for name in ["user_activity", "ctr_7d"]:
            tab_to(page.get_by_role("link", name=name, exact=True))
            page.keyboard.press("Enter")
            expect(page.locator("h1")).to_contain_text(name)
        tab_to(page.locator(".plot").first)
        expect(page.locator(".tip")).to_contain_text("above the expected range")
        for _ in range(3):
            page.keyboard.press("ArrowLeft")
        expect(page.locator(".tip")).to_contain_text(re.compile(r"Null rate[23]\.?\d*%Expected 0% to"))
        expect(page.get_by_role("heading", name="Coverage in feed_ranking")).to_be_visible()
        expect(page.get_by_role("heading", name="Minimum and maximum")).to_be_visible()
        expect(page.locator(".incident .badge")).to_have_text(["Failing", "Resolved"])

    def test_a_table_shows_its_band_its_anomaly_and_its_schema_change(self):
        page = self.visit(DEMO, "/table?name=user_activity")
        expect(page.locator(".canvas .band")).to_be_visible()
        expect(page.locator(".canvas .point.fail")).to_have_count(1)
        expect(page.locator(".canvas .change")).to_have_count(2)
        page.locator(".canvas .change").first.hover(force=True, position={"x": 8, "y": 4})
        expect(page.locator(".tip")).to_contain_text("churn_score added")
        page.get_by_role("link", name="7 days").click()
        expect(page.locator(".canvas .change")).to_have_count(0)
        page.get_by_label("From").fill("2001-01-01")
        page.get_by_label("To", exact=True).fill("2001-02-01")
        page.get_by_role("button", name="Apply").click()
        expect(page.get_by_text("No periods in this range")).to_be_visible()

    def test_a_drift_leads_to_the_distribution_that_moved(self):
        page = self.visit(DEMO, "/incidents")
        page.get_by_role("link", name="drift bid_p90").click()
        drift = page.get_by_role("group", name="Drift")
        expect(drift.locator(".point.fail")).to_have_count(2)
        drift.press("End")
        expect(page.locator(".tip")).to_contain_text("The median went from")
        answer = page.request.get("/api/v1/tables/ad_campaigns/stats?column=bid_p90").json()["profile"]
        shown = page.locator(".compared dd").first.inner_text()
        self.assertAlmostEqual(float(shown), answer["drift"]["jensen_shannon"], delta=0.00051)
        self.assertEqual(float(self.download(page)[-1]["psi"]), answer["drift"]["psi"])
        expect(page.locator(".bin")).to_have_count(len(answer["histogram"]))
        page.get_by_role("link", name="7 days").click()
        expect(page.get_by_role("heading", name="This range against earlier ones")).to_be_visible()

    def test_unknown_is_drawn_and_read_differently_from_zero(self):
        page = self.visit(AWKWARD, "/table?" + urlencode({"name": NAME, "sort": "schema"}))
        pixels = []
        for row, value in [(1, "0%"), (2, "unknown")]:
            strip = page.locator(".strip").nth(row)
            box = strip.bounding_box()
            area = {"x": box["x"] + box["width"] - 40, "y": box["y"] + 6, "width": 30, "height": 8}
            pixels.append(page.screenshot(clip=area, full_page=True))
            strip.hover(force=True, position={"x": box["width"] - 20, "y": 10})
            expect(page.locator(".tip b")).to_have_text(value)
            page.mouse.move(0, 0)
            page.evaluate("scrollTo(0, 0)")
        self.assertNotEqual(*pixels)

    def test_the_one_changed_column_of_3000_comes_first_and_any_can_be_found(self):
        page = self.visit(AWKWARD, "/table?name=wide")
        expect(page.locator(".names a").first).to_have_text("column_2345")
        page.get_by_role("link", name="Next").click()
        expect(page.locator(".pager")).to_contain_text("51 to 100 of 3,000 columns")
        page.get_by_role("searchbox").fill("_2999")
        expect(page.locator(".names a")).to_have_text(["column_2999"])
        page.locator(".plot.rows").hover()
        expect(page.locator(".tip div")).to_have_text("column_29991%")

    def test_an_expression_is_completed_counted_and_corrected(self):
        page = self.visit(DEMO, "/coverage")
        field = page.get_by_role("combobox", name="Expression")
        options = page.locator("#completions").get_by_role("option")
        field.press_sequentially("ctr")
        expect(options).to_have_text(["ctr_30d", "ctr_7d", "item_ctr"])
        for key in ["ArrowDown", "ArrowDown", "Enter"]:
            field.press(key)
        field.press_sequentially(" & !CITY")
        options.get_by_text("geo.city").click()
        expect(field).to_have_value("ctr_7d & !geo.city")
        for experiment in ["control", "two_tower"]:
            page.get_by_label(experiment).check()
        page.get_by_role("button", name="Show").click()
        expect(page.locator(".canvas .line")).to_have_count(3 * 2)

        query = urlencode({"feature": "ctr_7d & !geo.city", "experiment": "control"})
        newest = page.request.get(f"/api/v1/streams/feed_ranking/coverage?{query}").json()[-1]
        for plot, share in zip(
            page.locator(".plot").all(), ["coverage", "positive_share", "negative_share"], strict=True
        ):
            plot.press("End")
            shown = page.locator(".tip b").first.inner_text()
            self.assertAlmostEqual(float(shown.rstrip("%")), 100 * newest[share], delta=0.0051)

        field.fill("ctr_7 & item_ctr")
        field.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text('did you mean "ctr_7d"')
        expect(field).to_have_value("ctr_7 & item_ctr")

    def test_incidents_are_filtered_and_lead_to_their_figures(self):
        page = self.visit(DEMO, "/incidents")
        page.get_by_role("link", name="Resolved", exact=True).click()
        expect(page.locator(".incident .badge")).to_have_text(["Resolved"] * 5)
        page.get_by_role("link", name="null_rate geo.city").click()
        expect(page.locator("h1")).to_have_text("geo.city")
        expect(page.locator(".canvas .during")).to_have_count(1)

    def test_names_stay_text_on_every_page(self):
        page = self.visit(AWKWARD, "/")

        def follow(link):
            expect(link).to_contain_text(NAME)
            expect(page.locator("main img")).to_have_count(0)
            link.click()

        follow(page.locator("td.name > a").first)
        page.locator(".plot.rows").press("End")
        expect(page.locator(".tip span")).to_have_text(NAME)
        follow(page.locator(".names a").first)
        expect(page).to_have_title(f"{NAME} · {NAME} · featwatch")
        expect(page.get_by_role("table", name="Frequent values").locator("td").first).to_have_text(NAME)
        expect(page.locator(".compared td").first).to_have_attribute("title", NAME)
        expect(page.locator("main img")).to_have_count(0)
        page.get_by_role("link", name="Explore this coverage").click()
        expect(page.locator(".legend").first).to_contain_text(NAME)
        page.locator("#feature").fill("img")
        page.locator("#completions li").click()
        expect(page.locator("#feature")).to_have_value('"' + NAME.replace('"', '""') + '"')
        with page.expect_navigation():
            page.locator("#feature").press("Enter")
        expect(page.locator("tbody td").nth(2)).to_have_text("100%")
        page.goto("/incidents?" + urlencode({"q": NAME}))
        follow(page.locator(".incident li a"))
        expect(page.locator("h1")).to_contain_text(NAME)

    def test_the_theme_follows_the_system_until_it_is_switched(self):
        page = self.visit(DEMO, "/incidents", color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")
        page.get_by_role("button", name="light and dark").click()
        page.goto("/coverage")
        expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 249)")

    def test_an_empty_store_says_what_to_do_and_the_token_is_a_password(self):
        page = self.visit(EMPTY, "/", http_credentials={"username": "anyone", "password": TOKEN})
        for link, advice in [("Coverage", "coverage ingest"), ("Incidents", "check"), ("Pipelines", "collect")]:
            page.get_by_role("link", name=link).click()
            expect(page.locator(".empty")).to_contain_text(f"featwatch {advice}")
        page.goto("/table?name=absent")
        expect(page.get_by_role("alert")).to_contain_text('no table named "absent"')
        self.assertIn("404", self.complaints.pop())

    def test_pages_work_without_scripts(self):
        page = self.visit(DEMO, "/table?name=user_activity&from=30d", java_script_enabled=False)
        page.get_by_role("searchbox").fill("geo")
        page.get_by_role("searchbox").press("Enter")
        expect(page.locator(".names a")).to_have_count(2)
        expect(page).to_have_url(re.compile("from=30d"))


if __name__ == "__main__":
    unittest.main(verbosity=2)
