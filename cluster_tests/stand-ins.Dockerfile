# In place of the images that a cluster would pull from their makers.
FROM localhost/debian:test AS system
ENV PATH=/usr/local/bin:/usr/bin:/usr/sbin

FROM system AS python
COPY python /usr/local
ENV PIP_CERT=/etc/ssl/certs/ca-certificates.crt

FROM system AS pause
CMD ["sleep", "infinity"]

FROM system AS postgres
RUN useradd --system --uid 999 postgres && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends postgresql-15
ENV PATH=/usr/lib/postgresql/15/bin:$PATH
COPY postgres.sh /
STOPSIGNAL SIGINT
ENTRYPOINT ["/postgres.sh"]

FROM system AS s3
COPY weed /usr/bin/
