"""Steps through the page with real keys: `browsers.py firefox|webkit DRIVER FOLDER`."""

import shutil
import sys
from pathlib import Path

from checks import expect
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.remote.webdriver import WebDriver
from selenium.webdriver.support.wait import WebDriverWait

import viz
from microbp import MLP, squared_error

PROJECTOR = 1280, 720
PATIENCE = 60  # seconds


def start(name: str, driver: str) -> WebDriver:
    if name == "firefox":
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr")
        options.add_argument("--headless")
        return webdriver.Firefox(options, webdriver.FirefoxService(driver))
    return webdriver.WebKitGTK(service=webdriver.WebKitGTKService(driver))

if __name__ == "__main__":
    name, driver, folder = sys.argv[1:]
    folder = Path(folder)
    with start(name, driver) as b:
        viz.walkthrough(squared_error(MLP([2,2,2],seed=0)([.1,.2]),[0,1]),lr=.5).save(folder/"p.html")
        b.set_window_size(*PROJECTOR)
        b.get((folder/"p.html").as_uri())
        WebDriverWait(b, 20).until(lambda b: b.find_elements("css selector", "#panel h2"))
        for _ in range(9): ActionChains(b).send_keys(Keys.ARROW_RIGHT).perform()
        print(b.find_element("id","place").text, b.execute_script("return [innerWidth,innerHeight]"))
        b.save_screenshot(folder/"a.png")
