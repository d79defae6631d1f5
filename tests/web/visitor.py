import html
import re


class Visitor:
    """Someone whose browser runs no JavaScript."""

    def __init__(self, client, tokens):
        self.client = client
        self.tokens = tokens

    def sign_in(self, actor, role):
        self.token, self.secret = self.tokens.issue(actor, role)
        self.landing = self.client.get(f"/?token={self.secret}")
        return self

    def get(self, address, **options):
        return self.client.get(address, **options)

    def read(self, address):
        return words(self.get(address))

    def form(self, address):
        """The hidden fields and text boxes of a page, as a browser would send them."""
        page = self.get(address).text
        fields = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page)
        fields += re.findall(r'(?s)<textarea id="([^"]+)"[^>]*>\n(.*?)</textarea>', page)
        return {name: html.unescape(value).replace("\n", "\r\n") for name, value in fields}

    def post(self, address, form, **options):
        return self.client.post(address, data=form, **options)

    def edit(self, proposal, old, new, form=None, approve=True):
        address = f"/proposals/{proposal}/edit"
        typed = {
            name: value.replace(old, new) if name.startswith("file-") else value
            for name, value in (form or self.form(address)).items()
        }
        return self.post(address, {**typed, "approve": "1"} if approve else typed)


def words(response):
    text = re.sub(r"</?(?:ins|del|mark|b)>", "", response.text)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", text)).split())
