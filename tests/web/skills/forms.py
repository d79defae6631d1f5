import html
import re

from tests.web.visitor import words


class Form:
    """A page's form as it was when the page was opened."""

    def __init__(self, visitor, address):
        self.visitor = visitor
        self.fields = visitor.form(address)
        actions = re.findall(r'method="post" action="(/(?:skills|new)[^"]*)"', visitor.get(address).text)
        self.action = html.unescape(actions[-1])

    def replace(self, old, new):
        self.fields["file-text"] = self.fields["file-text"].replace(old, new)
        return self

    def send(self, upload=None, **fields):
        """The words of the page that follows."""
        files = {"upload": upload} if upload else None
        self.answer = self.visitor.post(self.action, self.fields | fields, files=files)
        return words(self.answer)
