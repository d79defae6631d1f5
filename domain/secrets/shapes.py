"""The shapes of vendors' tokens: rows of a kind, its triggers, and a pattern.

In a pattern `<a36>` is 36 characters of alphabet `a`, `<a36+>` is 36 or more, and `<a5,9>` is five to nine.
Lengths are lower bounds where the prefix is distinctive, since vendors lengthen their tokens.
"""

import re
from collections.abc import Iterator

from skilltrail.domain.secrets.rules import Rule, Span
from skilltrail.domain.secrets.values import compiled, is_placeholder, is_wordy, label_of

ALPHABETS = {
    "a": "[A-Za-z0-9]",
    "u": "[A-Za-z0-9_-]",
    "p": "[A-Za-z0-9_.-]",
    "b": "[A-Za-z0-9+/=%_-]",
    "w": "[a-z0-9]",
    "U": "[A-Z0-9]",
    "h": "[0-9a-fA-F]",
    "d": "[0-9]",
}

Shapes = tuple[tuple[str, str, str], ...]

# The pattern is what follows the prefix.
_MODELS: Shapes = (
    ("Anthropic key", "sk-ant-", "<u32+>"),
    ("OpenAI key", "sk-proj- sk-svcacct- sk-admin- sk-None- sk-service-", "<u32+>"),
    ("OpenAI-style key", "sk-", "<a32+>"),
    ("OpenRouter key", "sk-or-v1-", "<a48+>"),
    ("Anyscale key", "esecret_", "<a24+>"),
    ("Apify token", "apify_api_", "<u32+>"),
    ("Arize key", "ak-", "<uuid>-<u20+>"),
    ("Browserbase key", "bb_live_", "<u24+>"),
    ("Cartesia key", "sk_car_", "<u20+>"),
    ("Cerebras key", "csk-", "<w40+>"),
    ("ElevenLabs key", "sk_", "<h48>"),
    ("Firecrawl key", "fc-", "<h32>"),
    ("Fireworks key", "fw_", "<a22,26>"),
    ("Groq key", "gsk_", "<a40+>"),
    ("Hugging Face token", "hf_ api_org_", "<a30+>"),
    ("Hugging Face token", "hf_oauth_ hf_jwt_", "<p30+>"),
    ("Jina key", "jina_", "<u56+>"),
    ("Langfuse key", "sk-lf-", "<uuid>"),
    ("LangSmith key", "lsv2_pt_ lsv2_sk_ ls__", "<h32><u0+>"),
    ("LlamaCloud key", "llx-", "<a44+>"),
    ("NVIDIA key", "nvapi-", "<u56+>"),
    ("Perplexity key", "pplx-", "<a40+>"),
    ("Pinecone key", "pcsk_ pckey_", "<u50+>"),
    ("Replicate token", "r8_", "<u35+>"),
    ("RunPod key", "rpa_", "<a40+>"),
    ("Tavily key", "tvly-", "<u28+>"),
    ("Together key", "tgp_v1_", "<u40+>"),
    ("Weights & Biases key", "wandb_v1_", "<u60+>"),
    ("xAI key", "xai-", "<u70+>"),
)
_CLOUDS: Shapes = (
    ("AWS key id", "AKIA ASIA ABIA ACCA", "<U16>"),
    ("AWS Bedrock key", "ABSK bedrock-api-key-", "<b80+>"),
    ("AWS session token", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz", "<b60+>"),
    ("Amazon MWS token", "amzn.mws.", "<uuid>"),
    ("Aiven password", "AVNS_", "<u16+>"),
    ("Alibaba Cloud key id", "LTAI", "<a16,24>"),
    ("Cloudflare token", "cfk_ cfut_ cfat_", "<a40+>"),
    ("Cloudflare origin key", "v1.0-", "<h24>-<h100+>"),
    ("Deno token", "ddp_ ddo_", "<a36+>"),
    ("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", "<h64>"),
    ("Firebase server key", "AAAA", "<u7>:APA91b<u100+>"),
    ("Fly.io token", "fo1_ fm1a_ fm1r_ fm2_", "<b40+>"),
    ("Google API key", "AIza", "<u35+>"),
    ("Google OAuth secret", "GOCSPX-", "<u24+>"),
    ("Google access token", "ya29.", "<p30+>"),
    ("Google refresh token", "1//0", "<u40+>"),
    ("Heroku key", "HRKU-", "<u36+>"),
    ("Netlify token", "nfp_ nfc_ nfo_ nfu_ nfb_", "<a36+>"),
    ("OpenShift token", "sha256~", "<u43>"),
    ("Render key", "rnd_", "<a24+>"),
    ("Scalingo token", "tk-us-", "<u48+>"),
    ("Tailscale key", "tskey-", "<u24+>"),
    ("Tencent Cloud key id", "AKID", "<a32>"),
    ("Vercel token", "vcp_ vci_ vca_ vcr_ vck_", "<a24+>"),
    ("Vercel Blob token", "vercel_blob_rw_", "<u30+>"),
    ("Yandex Cloud token", "AQVN y0_", "<u35+>"),
)
_CODE: Shapes = (
    ("GitHub token", "ghp_ gho_ ghs_ ghu_ ghr_", "<a30><u0+>"),
    ("GitHub token", "github_pat_", "<u36+>"),
    ("Skilltrail token", "skt_", "<h64>"),
    ("GitLab token", "glpat- gldt- glrt- glrtr- glcbt- glptt- glft- glffct-", r"<u20+>(?:\.<u2+>)*"),
    ("GitLab token", "glimt- glagent- gloas- glsoat- glwt- GR1348941", r"<u20+>(?:\.<u2+>)*"),
    ("Atlassian token", "ATATT3 ATCTT3", "<b60+>"),
    ("Bitbucket token", "ATBB BBDC-", "<b28+>"),
    ("Artifactory token", "AKCp cmVmdGtu", "<a50+>"),
    ("Buildkite token", "bkua_ bkaa_ bkct_ bkar_", "<p40+>"),
    ("CircleCI token", "CCIPAT_ CCIPRJ_", "<u40+>"),
    ("Clojars token", "CLOJARS_", "<a60>"),
    ("crates.io token", "cio", "<a32>"),
    ("Dependency-Track key", "odt_", "<u32+>"),
    ("Docker token", "dckr_pat_ dckr_oat_", "<u24+>"),
    ("Harness token", "pat. sat.", r"<u22>\.<a24>\.<a20+>"),
    ("Infracost key", "ico-", "<a32>"),
    ("npm token", "npm_", "<a36+>"),
    ("NuGet key", "oy2", "<w43>"),
    ("Octopus Deploy key", "API-", "<U26,32>"),
    ("Postman key", "PMAK-", "<h24>-<h34>"),
    ("Postman key", "PMAT-", "<U26>"),
    ("Prefect key", "pnu_ pnb_", "<a36>"),
    ("Pulumi token", "pul-", "<h40>"),
    ("PyPI token", "pypi-Ag", "<u50+>"),
    ("ReadMe key", "rdme_", "<a60+>"),
    ("RubyGems key", "rubygems_", "<h48>"),
    ("Snyk token", "snyk_uat. snyk_sat.", "<p40+>"),
    ("SonarQube token", "squ_ sqp_ sqa_ sqco_", "<a40+>"),
    ("Sourcegraph token", "sgp_ sgd_ slk_", "<u40+>"),
    ("StackHawk key", "hawk.", r"<u20>\.<u20+>"),
    ("Trigger.dev key", "tr_dev_ tr_prod_ tr_stg_ tr_pat_", "<a20+>"),
)
_DATA: Shapes = (
    ("Airtable token", "pat", r"<a14>\.<h64>"),
    ("Astra DB token", "AstraCS:", "<a24>:<h64>"),
    ("Axiom token", "xaat- xapt-", "<uuid>"),
    ("Confluent secret", "cflt", "<b60>"),
    ("Contentful token", "CFPAT-", "<u40+>"),
    ("Databricks token", "dapi dose", r"<h32>(?:-\d)?"),
    ("Dynatrace token", "dt0c01. dt0s01. dt0s02. dt0s08. dt0s16.", r"<a8,24>\.<a64>"),
    ("Grafana token", "glc_ glsa_ eyJrIjoi", "<b32+>"),
    ("Honeycomb key", "hcaik_ hcxik_ hcamk_ hcxmk_", "<w58>"),
    ("MongoDB Atlas secret", "mdb_sa_sk_", "<u36+>"),
    ("Neon key", "napi_", "<w48+>"),
    ("Neon password", "npg_", "<a12+>"),
    ("New Relic key", "NRAK- NRII- NRIQ- NRAA- NRRA-", "<u25+>"),
    ("PlanetScale token", "pscale_pw_ pscale_tkn_ pscale_oauth_", "<p32+>"),
    ("PostHog key", "phx_ phs_", "<a40+>"),
    ("Rootly key", "rootly_", "<h64>"),
    ("Sentry token", "sntryu_ sntrya_ sntryi_ sntrys_", "<b60+>"),
    ("Supabase token", "sbp_ sb_secret_", "<u30+>"),
    ("Xata key", "xau_", "<a32+>"),
)
_MESSAGES: Shapes = (
    ("Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxo- xoxc- xoxe- xapp- xwfp-", r"\d<u18+>"),
    ("Slack token", "xoxe.xoxb- xoxe.xoxp- xoxd-", "<b40+>"),
    ("Slack webhook", "hooks.slack.com/", "<w1,12>/(?:<a5,20>/){1,4}<a20+>"),
    ("Discord webhook", "discord.com/api/webhooks/ discordapp.com/api/webhooks/", "<d15,21>/<u50+>"),
    ("Brevo key", "xkeysib- xsmtpsib-", "<h64>-<a16>"),
    ("Facebook token", "EAA", "[B-Zb-z]<a90+>"),
    ("Mailgun key", "key-", "(?<![_-]key-)<h32>"),
    ("MailerSend token", "mlsn.", "<h60+>"),
    ("PubNub secret", "sec-c-", "<a40+>"),
    ("Resend key", "re_", "<a8>_<a24>"),
    ("SendGrid key", "SG.", r"<u20,24>\.<u39+>"),
    ("Twilio key", "SK", "<h32>"),
    ("X bearer token", "AAAAAAAAAAAAAAAAAAAAA", "[B-Z]<a5,40>%<b40+>"),
)
_MONEY: Shapes = (
    ("Stripe key", "sk_live_ rk_live_ sk_test_ rk_test_ sk_prod_ rk_prod_ sk_org_", "<a20+>"),
    ("webhook secret", "whsec_", "<b24+>"),
    ("Braintree token", "access_token$production$", r"<w16>\$<h32>"),
    ("Duffel token", "duffel_live_ duffel_test_", "<u40+>"),
    ("EasyPost key", "EZAK EZTK", "<a54>"),
    ("Flutterwave key", "FLWSECK- FLWSECK_TEST-", "<u12+>"),
    ("Mercado Pago token", "APP_USR-", "<d10,20>-<d6>-<h32>-<d6+>"),
    ("Paddle key", "pdl_live_apikey_ pdl_sdbx_apikey_", "<u40+>"),
    ("Plaid token", "access-production- access-development- access-sandbox-", "<uuid>"),
    ("Polar token", "polar_oat_ polar_pat_ polar_at_", "<u36+>"),
    ("Shippo token", "shippo_live_ shippo_test_", "<h40>"),
    ("Shopify token", "shpat_ shpca_ shppa_ shpss_ shpua_", "<h32+>"),
    ("Square token", "sq0atp- sq0csp- sq0csb-", "<u22+>"),
)
_WORK: Shapes = (
    ("1Password token", "ops_eyJ", "<b100+>"),
    ("1Password secret key", "A3-", "<U6>-<U6>-?<U5>-<U5>-<U5>-<U5>"),
    ("42 client secret", "s-s4t2ud- s-s4t2af-", "<h64>"),
    ("Adafruit IO key", "aio_", "<a28>"),
    ("Adobe client secret", "p8e-", "<u32+>"),
    ("age key", "AGE-SECRET-KEY-1", "<U58>"),
    ("ClickUp token", "pk_", "<d6,10>_<U32>"),
    ("Defined Networking key", "dnkey-", "<u70+>"),
    ("Doppler token", "dp.pt. dp.st. dp.ct. dp.sa. dp.said. dp.scim. dp.audit.", "<p40+>"),
    ("Dropbox token", "sl.", "<p130+>"),
    ("Figma token", "figd_ figu_ figr_", "<u36+>"),
    ("Flexport token", "shltm_", "<u40+>"),
    ("Frame.io token", "fio-u-", "<b60+>"),
    ("HubSpot token", "pat-na1- pat-na2- pat-na3- pat-eu1- pat-ap1-", "<uuid>"),
    ("Intercom token", "dG9rO", "<b50+>"),
    ("Ionic token", "ion_", "<a42>"),
    ("JSON Web Token", "eyJ eyA ewo", r"<u10,1000>={0,2}\.<u2,8000>={0,2}\.<u20+>(?:\.<u8+>){0,2}"),
    ("Linear key", "lin_api_ lin_oauth_", "<a40+>"),
    ("Mapbox token", "sk.eyJ tk.eyJ", r"<u20,500>\.<u20+>"),
    ("Notion token", "ntn_ secret_", "<a43,50>"),
    ("SettleMint token", "sm_pat_ sm_aat_ sm_sat_", "<a16+>"),
    ("Typeform token", "tfp_", "<u40+>"),
    ("Ubidots token", "BBFF- BBUS-", "<a30+>"),
    ("Vault token", "hvs. hvb. hvr.", "<u24+>"),
    ("Zoho token", "1000.", r"<h32>\.<h32>"),
)
PREFIXED = _MODELS + _CLOUDS + _CODE + _DATA + _MESSAGES + _MONEY + _WORK

# Prefixes that harmless ids could share: redacted, but never grounds to refuse a proposal.
LIKELY: Shapes = (
    ("API key", "sk- sk_", "<u20+>"),
    ("API key", "ak_live_ ak_test_ sak_ e2b_ ghp_ gho_ ghs_ ghu_ ghr_ AIzaSy", "<u20+>"),
    ("JSON Web Token", "eyJ", r"<u10,1000>\.(?:eyJ<u8+>|\.<u8+>)<p0+>"),
    ("Mailgun key", "key-", "(?<![_-]key-)<w32>"),
    ("LaunchDarkly key", "api- sdk-", "(?<![_-]...-)<uuid>"),
    ("ClickHouse secret", "4b1d", "(?=<a0,37>[G-Zg-z])<a38>"),
    ("Modal secret", "as-", "<a22>"),
    ("Voyage key", "pa-", "<u43>"),
    ("Square token", "EAAA", "<u60>"),
    ("Vault token", "s.", "(?=<a0,23>[0-9])<a24>"),
    ("Google key", "AQ.Ab8", "<u40+>"),
    ("Klaviyo key", "pk_", "<h34>"),
    ("Mailchimp key", "md-", "<u22>(?![_-])"),
    ("PagerDuty key", "u+", "<b18>(?![+/=_-])"),
    ("Razorpay key", "rzp_live_", "<a14+>"),
    ("WooCommerce secret", "cs_", "<h40>"),
    ("WakaTime key", "waka_", "<uuid>"),
    ("Zapier webhook", "hooks.zapier.com/hooks/catch/", "<d4,12>/<a5+>"),
    ("Teams webhook", "IncomingWebhook/", "<h32>/<u36+>(?:/<u20+>)?"),
    ("PASETO token", "v2.local. v3.local. v4.local. v2.public. v4.public.", "<p40+>"),
    ("Okta token", "00", "(?=<u0,39>[G-Z])(?=<u0,39>[g-z])(?<![+/_-]00)<u40>(?![+/=_-])"),
    # PEM headers in base64, as Kubernetes and CI variables hold them: RSA, EC, OPENSSH and plain.
    ("encoded private key", "LS0tLS1CRUdJTiBSU0EgUFJJ LS0tLS1CRUdJTiBFQyBQUklW", "<b60+>"),
    ("encoded private key", "LS0tLS1CRUdJTiBPUEVOU1NI LS0tLS1CRUdJTiBQUklWQVRF", "<b60+>"),
)

# The trigger stands inside the token, and the pattern is the whole of it.
INFIXED: Shapes = (
    ("Azure client secret", "Q~", "[A-Za-z0-9_.~-]{3}<d1>Q~[A-Za-z0-9_.~-]{31,}+"),
    ("Azure key", "JQQJ99", "<a52>JQQJ99<a18+>=*"),
    ("Azure key", "+ASt ACDb +ABa +AMC", r"<b76>(?:\+ASt|ACDb|\+ABa|\+AMC)<b5>[AQgw]=="),
    (
        "Azure key",
        "AzCa AzFu AzSe +ASb +AEh +ACR",
        r"<b33,44>(?:Az(?:Ca|Fu|Se)|\+A(?:Sb|Eh|CR))<b6,8>(?![+/])",
    ),
    ("Authress key", ".acc_ .acc-", r"<u7,40>\.<a4,6>\.acc[_-]<u10,32>\.<b30+>"),
    ("Discord bot token", ".G .X .Y .Z", r"[MNO][DTjz]<u22,26>\.[GXYZ]<u5>\.<u27,40>"),
    ("Mailchimp key", "-us", "<h32>-us<d1,2>"),
    ("MaxMind key", "_mmk", "<a6>_<a29>_mmk"),
    ("New Relic key", "NRAL", "<a36>NRAL"),
    ("OpenAI key", "T3BlbkFJ", "<u20,100>T3BlbkFJ<u20+>"),
    ("Salesforce token", "!A", "00D<a12,15>!A<p80+>"),
    ("Telegram bot token", ":AA %3AAA", "<d8,12>(?::|%3A)AA<u32+>"),
    ("Terraform token", ".atlasv1.", r"<a14>\.atlasv1\.<b60+>"),
)

# Many vendors not named above say what a token is in its prefix, as in `acme_sk_` or `acme-live-`.
_ROLES = "sk pat key apikey api token tok secret live"
SELF_NAMED = (
    "API key",
    " ".join(f"{joint}{role}{joint}" for role in _ROLES.split() for joint in "_-"),
    rf"(?<![\\%])(?P<owner><a1,16>)[_-](?P<role>{_ROLES.replace(' ', '|')})[_-]"
    "(?:<w1,8>[_-])?(?P<body><a20><u0+>)",
)


# A token may follow an escape that ends in a letter or digit (\n, %3D, \u003d, a colour), or a short flag.
_ESCAPE = r"(?:\\[nrtbf]|%(?:25)?[0-9A-Fa-f]{2}|\\(?:u..|x)[0-9A-Fa-f]{2}|[\[;]\d{0,3}m| -[a-z]|/bot)\Z"
# Publishable keys, and the ids of checkout sessions.
_PUBLIC_OWNERS = ("pk", "pub", "public", "publishable", "cs", "ppk")


def _expand(shape: str) -> str:
    def repeat(part: re.Match[str]) -> str:
        return ALPHABETS[part[1]] + "{" + part[2] + (",}+" if part[3] else "}")

    shape = shape.replace("<uuid>", "<h8>-<h4>-<h4>-<h4>-<h12>")
    return compiled(r"<(\w)([\d,]+)(\+?)>").sub(repeat, shape) + "(?![A-Za-z0-9])"


def _starts_a_word(match: re.Match[str]) -> bool:
    before = match.string[max(0, match.start() - 6) : match.start()]
    return not (before[-1:].isascii() and before[-1:].isalnum()) or bool(compiled(_ESCAPE).search(before))


def _inside_base64(match: re.Match[str]) -> bool:
    """In an encoded image, every short prefix turns up after a slash sooner or later."""
    before = match.string[max(0, match.start() - 60) : match.start()]
    return compiled(r"[A-Za-z0-9+/]{59}[+/]").match(before) is not None and not is_wordy(before)


def _token(match: re.Match[str]) -> Iterator[Span]:
    body = match["body"].rstrip(".")
    if not is_wordy(body) and not is_placeholder(body) and not _inside_base64(match):
        yield match.start(), match.start("body") + len(body)


def _prefixed_token(match: re.Match[str]) -> Iterator[Span]:
    if _starts_a_word(match):
        yield from _token(match)


def _infixed_token(match: re.Match[str]) -> Iterator[Span]:
    if _starts_a_word(match) or not compiled(r"[A-Za-z0-9+/=]+").fullmatch(match[0]):
        yield from _token(match)


def _self_named_token(match: re.Match[str]) -> Iterator[Span]:
    names_no_secret = match["role"] in ("key", "token") and not label_of(f"{match['owner']}_{match['role']}")
    is_digest = match["role"] in ("api", "live") and "-" in match[0] and match["body"].islower()
    if not (names_no_secret or is_digest or match["owner"].endswith(_PUBLIC_OWNERS)):
        yield from _token(match)


def _prefixed(shapes: Shapes, *, certain: bool) -> Iterator[Rule]:
    for kind, prefixes, shape in shapes:
        body = f"(?P<body>{_expand(shape)})"
        for prefix in prefixes.split():
            yield Rule(
                kind, re.escape(prefix) + body, (prefix,), certain, anchored=True, locate=_prefixed_token
            )


def vendor_rules() -> Iterator[Rule]:
    """A rule for each shape."""
    yield from _prefixed(PREFIXED, certain=True)
    yield from _prefixed(LIKELY, certain=False)
    for kind, marks, shape in INFIXED:
        yield Rule(kind, f"(?P<body>{_expand(shape)})", tuple(marks.split()), True, locate=_infixed_token)
    kind, marks, shape = SELF_NAMED
    yield Rule(kind, _expand(shape), tuple(marks.split()), locate=_self_named_token)
