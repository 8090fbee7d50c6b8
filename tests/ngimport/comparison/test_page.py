"""The HTML pages, in a real browser."""

import os
import re
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import ngimport
from ngimport.comparison.differences import difference
from ngimport.comparison.report_data import ComparedLayer, Quantization
from ngimport.pages.links import Links

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,900",
]


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # Chromium's sandbox refuses to start as root.
    for flag in FLAGS + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    def open_page(html):
        (tmp_path / "page.html").write_text(html, "utf-8")
        browser.get((tmp_path / "page.html").as_uri())

    yield open_page
    # A script's error, a malformed figure and a blocked request all end up here.
    assert browser.get_log("browser") == []


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(x => x.textContent)", selector
    )


def shown_layers(browser):
    return texts(browser, ".layers tr:not([hidden]) .name")


def sort_by(browser, heading):
    browser.find_element(By.XPATH, f"//table[contains(@class, 'layers')]//button[.='{heading}']").click()


def press(browser, selector, text=""):
    found = browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].find(x => x.textContent.includes(arguments[1]))",
        selector,
        text,
    )
    found.click()


def facts(browser):
    return dict(zip(texts(browser, "aside dt"), texts(browser, "aside dd"), strict=True))


def drawn_edges(browser):
    """The boxes that the lines join, found from where they start and end. A line may cross blocks' borders."""
    boxes, lines = browser.execute_script("""
        const corner = (x) => x.getBoundingClientRect();
        const at = (path, length) => {
            const {x, y} = path.getPointAtLength(length).matrixTransform(path.getScreenCTM());
            return [x, y];
        };
        return [
            [...document.querySelectorAll(".box")].map((x) => [x.title.split("\\n")[0], corner(x).toJSON()]),
            [...document.querySelectorAll(".canvas path")].map((x) => [at(x, 0), at(x, x.getTotalLength())]),
        ]""")

    def touched(x, y, side):
        return [name for name, box in boxes if box["left"] <= x <= box["right"] and abs(box[side] - y) < 6]

    def reached(x, y):
        # Between its parts of a line there is at most a heading.
        onward = (end for start, end in lines if abs(start[0] - x) < 1 and -1 < start[1] - y < 30)
        return touched(x, y, "top") or [name for end in onward if end[1] > y for name in reached(*end)]

    return {
        (source, target) for start, end in lines for source in touched(*start, "bottom") for target in reached(*end)
    }


def test_the_table_sorts(browser, show, chain):
    report = chain(["b10", "b9", "a", "c", "d"], {0: 9e-6, 1: 10, 2: 0.5, 4: np.inf})
    show(replace(report, layers=[ComparedLayer("unseen", "Loop", skipped="not recorded"), *report.layers]).to_html())
    sort_by(browser, "Own error")
    assert shown_layers(browser) == ["d", "b9", "a", "b10", "c", "unseen"]
    sort_by(browser, "Own error")
    assert shown_layers(browser) == ["c", "b10", "a", "b9", "d", "unseen"]
    sort_by(browser, "Layer")
    assert shown_layers(browser) == ["a", "b9", "b10", "c", "d", "unseen"]
    sort_by(browser, "#")
    assert shown_layers(browser) == ["unseen", "b10", "b9", "a", "c", "d"]


def test_5000_layers_can_be_sorted_and_filtered(browser, show, chain):
    page = chain([f"layer{i}" for i in range(5000)], {4321: 0.5}).to_html()
    assert len(page) < 5e6
    show(page)
    assert browser.find_element(By.ID, "more").is_displayed()
    assert len(texts(browser, ".box")) < 50
    assert texts(browser, ".box.flagged.chosen .label") == ["layer4321"]
    sort_by(browser, "Own error")
    assert shown_layers(browser)[0] == "layer4321"
    browser.find_element(By.ID, "filter").send_keys("CU")
    assert shown_layers(browser) == ["layer4321"]


def test_a_long_table_shows_the_rest_when_asked(browser, show, chain):
    names = [f"layer{i}" for i in range(610)]
    show(chain(names).to_html())
    assert texts(browser, "#shown") == ["600 of 610 layers"]
    browser.find_element(By.ID, "more").click()
    assert shown_layers(browser) == names


def test_each_culprit_has_its_pictures_behind_a_mark_in_the_plot(browser, show, chain):
    show(chain("abcdefg", dict.fromkeys(range(1, 7), 0.5)).to_html())
    marks = browser.find_elements(By.CSS_SELECTOR, ".profile circle")
    assert len(marks) == 6
    limit, zero = (browser.find_element(By.CSS_SELECTOR, f".profile path.{x}").rect for x in ("limit", "own"))
    assert marks[-1].rect["y"] < limit["y"] < zero["y"] + zero["height"]
    marks[-1].click()
    assert texts(browser, ".readout")[0].startswith("7. g (Add)")
    for figure in ("histogram rect.beyond", "heat-map path"):
        assert browser.find_element(By.CSS_SELECTOR, f"#culprit-7[open] .{figure}").is_displayed()


@pytest.mark.parametrize("form", ["to_html", "_repr_html_"])
def test_names_stay_text(browser, show, hostile_report, hostile_names, form):
    show(getattr(hostile_report, form)())
    assert browser.title != "ran"
    assert browser.find_elements(By.CSS_SELECTOR, "img, #bold, .ngimport-report script:not([type])") == []
    assert shown_layers(browser) == [*hostile_names, "last"]
    assert texts(browser, ".outputs .name") == texts(browser, ".profile title") == hostile_names
    if form == "to_html":
        assert texts(browser, "aside h3") == hostile_names[:1]
        assert sorted(texts(browser, ".box.layer .label")) == sorted([*hostile_names, "last"])


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_follows_the_colour_scheme(browser, show, chain, scheme):
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    show(chain("ab", {1: 1}).to_html())

    def brightness(selector, what):
        colour = browser.find_element(By.CSS_SELECTOR, selector).value_of_css_property(what)
        return np.mean([int(part) for part in re.findall(r"\d+", colour)[:3]])

    lead = brightness("body", "background-color") - brightness("td.name", "color")
    assert lead > 150 if scheme == "light" else lead < -150


def test_tensors_of_any_kind_can_be_drawn(browser, show, chain):
    pairs = [(1.0, 2.0), ([1, 2], [1, 3]), ([True], [False]), (["a"], ["b"]), ([1j], [1 + 0j]), ([1.0], [[1.0]])]
    pairs += [([1], [1.0]), ([np.nan], [1.0]), ([1e300, 1e-300], [0.0, 0.0]), ([], [])]
    found = [difference(np.array(got), np.array(want)) for got, want in pairs]
    show(
        replace(chain("a"), layers=[ComparedLayer(str(i), "Op", each, each) for i, each in enumerate(found)]).to_html()
    )
    assert len(texts(browser, ".card")) == len(pairs) - 1


def test_a_report_without_layers(browser, show, chain):
    show(replace(chain("a", {0: 1}), layers=[]).to_html())
    assert texts(browser, "h2") == ["Outputs", "Mismatched outputs", "Provenance"]


def test_the_page_refers_to_nothing_outside_itself(chain):
    # The scripts hold only the addresses of licences and of SVG's namespace, and the policy lets them load nothing.
    markup = re.sub("<script>.*?</script>", "", chain("ab", {1: 1}).to_html(), flags=re.DOTALL)
    assert "default-src 'none'" in markup
    assert not re.search(r'src=|href="[^#]|url\(|@import|https?:', markup)


def test_a_notebook_gets_an_excerpt_without_script(chain):
    fragment = chain([f"layer{i}" for i in range(500)], {300: 0.5})._repr_html_()
    assert "layer300" in fragment
    assert "layer200" not in fragment
    assert not re.search("<script|<body|:root", fragment)


def test_a_block_folds_and_a_click_opens_a_layer(browser, show, chain):
    show(chain([f"part{i // 5}/add{i}" for i in range(60)], {7: 1e-5, 31: 0.5}).to_html())
    assert texts(browser, ".heading b") == ["part6"]
    assert texts(browser, "aside .cause") == texts(browser, "#culprit-32 .cause")
    press(browser, ".heading")
    assert (texts(browser, ".box.layer"), texts(browser, ".block.flagged .note")) == ([], ["5 layers, 1 culprit"])
    press(browser, ".box.block", "part1")
    press(browser, ".box.layer", "add7")
    assert (texts(browser, "aside h3"), facts(browser)["verdict"]) == (["part1/add7"], "match")
    layers = browser.find_elements(By.CSS_SELECTOR, ".box.layer")
    colours = [layer.value_of_css_property("background-color") for layer in layers]
    assert [colour == colours[0] for colour in colours] == [True, True, False, True, True]
    press(browser, "[data-measure]", "Accumulated")
    assert texts(browser, ".box.layer .value").count("exact") == 2
    press(browser, ".layers a", "add44")
    assert texts(browser, ".chosen .label") == ["part8/add44"]
    browser.find_element(By.ID, "find").send_keys("D57\n")
    assert texts(browser, ".chosen .label") == ["part11/add57"]


def test_inspect_draws_each_edge_with_shapes_and_costs(browser, show, tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13, "own": 1]> g (float[4, 2] x) => (y, z) <float[2, 2] w = {1, 2, 3, 4}> {
            a = MatMul(x, w)   b = Relu(a)   c = Tanh(a)   d = Add(b, x)   e = Mul(d, c)   y = Neg(e)   z = own.Odd(c)
        }""")
    names = ["one/a", "one/b", "one/c", "two/in/d", "two/in/e", "two/f", "g"]
    for node, name in zip(model.graph.node, names, strict=True):
        node.name = name
    onnx.save(model, tmp_path / "net.onnx")
    show(ngimport.inspect(tmp_path / "net.onnx").to_html())
    assert texts(browser, ".box.flagged .label") == ["g"]
    edges = {(source[-1] + target[-1]) for source, target in drawn_edges(browser)}
    assert edges == {"xa", "ab", "ac", "bd", "xd", "de", "ce", "ef", "fy", "cg", "gz"}
    press(browser, ".box.layer", "MatMul")
    assert facts(browser) == {"output": "f32[4, 2]", "parameters": "4 (100.0%)", "FLOPs": "32 (100.0%)"}
    assert texts(browser, ".chosen .note, .chosen .value") == ["f32 4×2", "32 FLOP"]
    press(browser, "#fold")
    assert drawn_edges(browser) == {("x", "one"), ("x", "two"), ("one", "two"), ("one", "g"), ("two", "y"), ("g", "z")}


def test_partners_and_quantisation_show_in_the_drawing_and_the_table(browser, show, chain):
    report = chain(["conv", "relu", "dense"], {0: 0.5})
    conv, relu, dense = report.layers
    layers = [
        replace(
            conv,
            partner="<b>q1",
            partner_operator="QLinearConv",
            quantization=Quantization(8, 9, 40, 0.25, (0, 1), (0, 4)),
        ),
        replace(relu, own=None, accumulated=None, compared_with="conv"),
        replace(dense, partner="q2", partner_operator="Gemm", quantization=Quantization(8, np.inf, 40)),
    ]
    show(replace(report, layers=layers).to_html())
    assert (facts(browser)["partner"], facts(browser)["clipped"]) == ("<b>q1 (QLinearConv)", "25% of the values")
    assert (texts(browser, ".box.implicated .label"), texts(browser, ".box.unknown")) == (["relu"], [])
    for measure, values in (("SNR", ["9.0 dB", "", "exact"]), ("Clipped", ["25.00%", "", ""])):
        press(browser, "[data-measure]", measure)
        assert texts(browser, ".box.layer .value") == values
    assert texts(browser, ".layers .wrong td")[-4:] == ["9.0 dB", "25%", "<b>q1", "CULPRIT"]


def test_a_quantised_input_is_drawn_between_the_input_and_its_readers(browser, show, chain):
    report = chain(["x", "conv"])
    row, conv = report.layers
    layers = [replace(row, operator="input"), replace(conv, links=Links((), ("x",), ("y",)))]
    show(replace(report, layers=layers).to_html())
    assert drawn_edges(browser) == {("x", "x"), ("x", "conv"), ("conv", "y")}
    press(browser, ".box.layer", "conv")
    assert texts(browser, "aside li .quiet") == ["input", "output"]
    press(browser, "aside li button", "input")
    assert texts(browser, ".layer.chosen .label") == ["x"]
