"""Ways to work the walkthrough page as its reader does, and to read it back."""


def card(page, name):
    return page.locator(f'#graph .card:has(title:text-is("{name}"))').first


def row(page, name, part):
    return card(page, name).locator(f'[data-part="{part}"]').text_content()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def answer(page, text):
    page.click("#guess")
    press(page, "Control+a")
    page.keyboard.type(text)
    press(page, "Enter")


def place(page):
    return page.text_content("#place").replace("\xa0", " ")


def panel(page):
    return page.text_content("#panel")


def focus(page):
    return page.evaluate("() => document.activeElement.id || document.activeElement.ariaLabel")


def within(inner, outer):
    a, b = inner.bounding_box(), outer.bounding_box()
    return all(
        b[at] - 1 <= a[at] and a[at] + a[size] <= b[at] + b[size] + 1
        for at, size in (("x", "width"), ("y", "height"))
    )


def lit_card_is_in_sight(page):
    return within(page.locator('.card.lit [data-part="frame"]').first, page.locator("#graph"))
