#!/usr/bin/env bash
# Heeds the three variables of the official image that the chart sets.
set -euo pipefail
if [[ ! -d $PGDATA ]]; then
  initdb --username="$POSTGRES_USER" --pwfile=<(echo "$POSTGRES_PASSWORD") --encoding=UTF8
  echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
  echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
fi
chmod 700 "$PGDATA"
exec postgres -c listen_addresses='*'
