#!/bin/sh
# A plugin on the line protocol: the size of a file after each run. Every call gets one line in answer.
while read -r request; do
    case $request in
    '{"call": "hello"'*) echo '{"protocol": 1}' ;;
    '{"call": "collect_results"'*) echo "{\"metrics\": {\"size_bytes\": $(wc -c <"$1")}}" ;;
    *) echo '{}' ;;
    esac
done
