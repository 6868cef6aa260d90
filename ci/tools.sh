#!/bin/sh
# Installs the outside programs that some tests talk to, for TRIALGATE_TEST_TOOLS.
# Usage: ci/tools.sh FOLDER
set -eu
mkdir -p "$1"
cd "$1"
npm install --prefix . --silent --no-audit --no-fund --ignore-scripts \
    @modelcontextprotocol/sdk@1.32.3 \
    @modelcontextprotocol/server-everything@2026.8.31 \
    @modelcontextprotocol/server-filesystem@2026.8.31
python3 -m venv venv
venv/bin/pip install --quiet mcp==2.4.1 pytest==9.2.0 \
    opentelemetry-sdk==1.46.2 opentelemetry-exporter-otlp-proto-http==1.46.2
