"""VS Code's window, as a user works it."""

from urllib.parse import quote

from playwright.sync_api import expect


class Workbench:
    def __init__(self, page, address, folder):
        self.page = page
        self.status = page.locator(".statusbar-item", has_text="evallock:")
        page.goto(f"{address}?folder={quote(str(folder))}")
        expect(page.locator(".explorer-item").first).to_be_visible()

    def choose(self, typed, label):
        """Pick a file, or after `>` a command, in the palette."""
        self.page.keyboard.press("F1")
        self.page.locator(".quick-input-box input").fill(typed)
        self.page.locator(".quick-input-list .monaco-list-row", has_text=label).first.click()
        self.page.mouse.move(0, 0)  # Left over a tab, it would bring up a tooltip.

    def command(self, title):
        self.choose(f">{title}", title)

    def open(self, path):
        name = path.rpartition("/")[2]
        self.choose(path, name)
        expect(self.page.locator(".editor-group-container.active .tab.active")).to_contain_text(
            name
        )

    def line(self, text):
        return self.page.locator(".view-line", has_text=text).first

    def append(self, line, text):
        self.line(line).click()
        self.page.keyboard.press("End")
        self.page.keyboard.type(text)

    def quick_fix(self, title):
        bulbs = self.page.locator(".lightBulbWidget:visible, .codicon-gutter-lightbulb")
        expect(bulbs.first).to_be_visible()
        self.page.keyboard.press("Control+.")
        focused = self.page.locator(".action-widget .monaco-list-row.focused")
        expect(focused).to_be_visible()
        for _ in range(self.page.locator(".action-widget .monaco-list-row").count()):
            if title not in focused.inner_text():
                self.page.keyboard.press("ArrowDown")
        expect(focused).to_contain_text(title)
        self.page.keyboard.press("Enter")

    def notification(self, text):
        return self.page.locator(".notification-list-item", has_text=text).first

    def problem(self, text):
        return self.page.locator(".markers-panel .monaco-list-row", has_text=text).first
