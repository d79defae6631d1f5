# From the root of a checkout: docker build -f docs/deploy/Dockerfile -t skilltrail .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/skilltrail && /opt/skilltrail/bin/pip install --no-cache-dir "/source[oidc,mcp,postgres]"

FROM python:3.11-slim
COPY --from=build /opt/skilltrail /opt/skilltrail
RUN useradd --uid 10001 --home-dir /var/lib/skilltrail --create-home skilltrail
ENV PATH=/opt/skilltrail/bin:$PATH SKILLTRAIL_HOME=/var/lib/skilltrail SKILLTRAIL_ACTOR=user:operator
USER 10001
WORKDIR /var/lib/skilltrail
VOLUME /var/lib/skilltrail
EXPOSE 8747
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8747/health', timeout=10)"]
# Without a public URL, `serve` would print a link that signs its reader in.
CMD ["sh", "-c", "exec skilltrail serve --host 0.0.0.0 --public-url \"${SKILLTRAIL_PUBLIC_URL:?}\""]
