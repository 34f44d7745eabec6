#!/bin/sh
# An MCP server that lists the tools in the JSON file $TOOLS, if any, and copies what it is sent
# to the file $LOG.
hello='"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"stub","version":"1"}'
while read -r line; do
  printf '%s\n' "$line" >>"$LOG"
  id=$(printf '%s\n' "$line" | sed -nE 's/.*"id": *("[^"]*"|[0-9]+).*/\1/p')
  case $line in
    *'"initialize"'*) answer="\"result\":{$hello}" ;;
    *'"tools/list"'*) answer="\"result\":{\"tools\":$(cat "${TOOLS-}" 2>/dev/null || echo '[]')}" ;;
    *) answer='"error":{"code":-32601,"message":"Method not found"}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$answer"
done
