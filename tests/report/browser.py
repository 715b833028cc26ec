"""Chromium and Firefox behind one small interface, by WebDriver."""

import os
import shutil
import warnings

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

DESKTOP, PHONE = (1280, 900), (390, 800)
PROGRAMS = {
    "chromium": (["chromium", "chromium-browser"], ["chromedriver"]),
    "firefox": (["firefox-esr", "firefox"], ["geckodriver"]),
}

_PATIENCE_S = 20
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# Runs before a page's own script. The page's policy turns any request into a violation.
_WATCH = """() => {
    window.troubles = [];
    addEventListener("error", (event) => troubles.push(event.message));
    addEventListener("unhandledrejection", (event) => troubles.push(String(event.reason)));
    addEventListener("securitypolicyviolation", (event) => troubles.push(event.blockedURI));
    window.written = {};
    const { fillText, reset } = CanvasRenderingContext2D.prototype;
    Object.assign(CanvasRenderingContext2D.prototype, {
        reset() { written[this.canvas.id] = []; reset.call(this); },
        fillText(text, ...place) {
            const { e, f } = this.getTransform().translate(...place);
            written[this.canvas.id]?.push([text, e, f]);
            fillText.call(this, text, ...place);
        },
    });
}"""
_AT_REST = """
    const done = arguments[0];
    const isBusy = () => !troubles.length && document.querySelector("[aria-busy=true]");
    const check = () => requestAnimationFrame(() => (isBusy() ? check() : done(troubles)));
    requestAnimationFrame(check);
"""
_PIXELS = """
    const [canvas, [red, green, blue]] = arguments;
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const found = [];
    for (let k = 0; k < data.length; k += 4) {
        const gap = Math.hypot(data[k] - red, data[k + 1] - green, data[k + 2] - blue);
        if (gap < 4 && data[k + 3] > 250) found.push([(k / 4) % width, Math.floor(k / 4 / width)]);
    }
    return found;
"""


def programs(name):
    """The paths of a browser and its driver, with None for one that is missing."""
    return [next(filter(None, map(shutil.which, names)), None) for names in PROGRAMS[name]]


class Browser:
    """Each action waits for the page to come to rest, and fails on any error in it."""

    def __init__(self, name):
        program, driver = programs(name)
        if name == "chromium":
            kind, options = webdriver.Chrome, webdriver.ChromeOptions()
            service = webdriver.ChromeService(driver)
            as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
            flags = [*_QUIET, *as_root]
        else:
            kind, options = webdriver.Firefox, webdriver.FirefoxOptions()
            service, flags = webdriver.FirefoxService(driver), []
        for flag in ("--headless", *flags):
            options.add_argument(flag)
        options.binary_location, options.enable_bidi = program, True
        self.driver = kind(options, service)
        self.driver.set_script_timeout(_PATIENCE_S)
        self.driver.script.add_preload_script(_WATCH)

    def close(self):
        # Selenium asks geckodriver to stop in a way that it does not know, and drops the reply.
        with warnings.catch_warnings(action="ignore", category=ResourceWarning):
            self.driver.quit()

    def open(self, path, size=DESKTOP):
        self.driver.switch_to.default_content()
        self.resize(size)
        self.driver.get(path.as_uri())
        return self.rest()

    def leave_and_go_back(self, folder):
        (elsewhere := folder / "elsewhere.html").write_text("<!doctype html>")
        self.run("addEventListener('unload', () => {})")  # so that the page is not kept alive
        self.driver.get(elsewhere.as_uri())
        self.driver.back()
        self.rest()

    def open_in_hidden_frame(self, path):
        """Once the page has loaded there, the frame is shown and entered."""
        frame = f'<iframe hidden width="1100" height="800" src="{path.as_uri()}"></iframe>'
        (outer := path.with_suffix(".outer.html")).write_text(frame)
        self.resize(DESKTOP)
        self.driver.get(outer.as_uri())
        self.driver.execute_async_script("setTimeout(arguments[0], 300)")
        self.run("document.querySelector('iframe').hidden = false")
        self.driver.switch_to.frame(0)
        return self.rest()

    def resize(self, size):
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle,
            viewport=dict(zip(("width", "height"), size, strict=True)),
        )

    def rest(self):
        assert not self.driver.execute_async_script(_AT_REST)
        return self

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """Of the matching elements that can be seen."""
        every = "[...document.querySelectorAll(arguments[0])].filter((e) => e.checkVisibility())"
        return self.run(f"return {every}.map((e) => e.innerText.trim())", selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def value(self, selector):
        return self.find(selector).get_property("value")

    def box(self, selector):
        return self.run("return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))

    def picture(self, selector):
        return self.run("return arguments[0].toDataURL()", self.find(selector))

    def pixels(self, selector, colour):
        """The (x, y) of each pixel of a canvas that has this (red, green, blue)."""
        return self.run(_PIXELS, self.find(selector), colour)

    def written(self, canvas_id):
        """Each text on a canvas, and its (x, y)."""
        return {text: (x, y) for text, x, y in self.run("return written")[canvas_id]}

    def act(self):
        return webdriver.ActionChains(self.driver, duration=0)

    def towards(self, selector, x=0, y=0):
        """Actions that start by pointing this far from an element's centre."""
        self.run("arguments[0].scrollIntoView({block: 'center'})", found := self.find(selector))
        return self.act().move_to_element_with_offset(found, round(x), round(y))

    def click(self, selector, x=0, y=0):
        self.towards(selector, x, y).click().perform()
        self.rest()

    def press(self, *keys):
        self.act().send_keys(*keys).perform()
        self.rest()

    def type(self, selector, *keys):
        """In place of what the field holds."""
        self.run("arguments[0].focus(); arguments[0].select?.()", self.find(selector))
        self.press(*keys)

    def choose(self, selector, value):
        Select(self.find(selector)).select_by_value(value)
        self.rest()

    def slide(self, selector, value):
        events = "for (const type of ['input', 'change']) slider.dispatchEvent(new Event(type))"
        script = f"const [slider, value] = arguments; slider.value = value; {events}"
        self.run(script, self.find(selector), value)
        self.rest()
